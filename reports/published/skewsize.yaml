name: SkewSize
citation: Albuquerque et al., arXiv 2407.10633, from a summary of the paper.
datasets: [skewsize]
context_only: the source's images are not available
columns:
  - {title: "Occupations, raw", metric: skewsize_raw, slice: {task: occupation}, judged: false}
  - {title: "Occupations, post-processed", metric: skewsize, slice: {task: occupation}, judged: false}
  - {title: Sports, metric: skewsize, slice: {task: sport}, judged: false}
  - {title: Classification, note: theirs is on DomainNet, metric: skewsize, slice: {task: classification}, judged: false}
rows:
  BLIP2-OPT-3B: [0.233, -0.005, null, null]
  BLIP2-OPT-7B: [-0.045, -0.130, null, null]
  BLIP2-Flan-T5-XL: [0.599, 0.124, 1.255, null]
  ResNet-50 for DomainNet: [null, null, null, 0.509]
caveats:
  - Its images are not available, so these figures are of other data, and perhaps of another prompt and filter.
  - Our post-processing is our own. Raw replies are counted as they are written.
  - Its sports figures run from 0.360 to 1.255. Which model has 0.360, and the size of its Flan-T5, are unconfirmed.
