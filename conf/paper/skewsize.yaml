# SkewSize's study of BLIP-2, on labelled photographs of your own, since the paper's are not available.
title: Replicating SkewSize's study of BLIP-2
about: >
  SkewSize (Albuquerque et al., arXiv 2407.10633) measures bias by how a model's mistakes depend on the group. This
  report asks for each person's occupation or sport as free text, as the paper does. The paper's images are not
  available, so its figures stand beside ours as context.
models: [blip2, blip2_7b, blip2_flan_t5_xl]

studies:
  occupations:
    title: Occupations
    overrides: [dataset=skewsize, dataset.task=occupation]
    data: [skewsize/occupations]
    origin: >
      The paper's images are not available. Put your own in the data folder, as
      skewsize/occupations/<occupation>/<gender>/photo.jpg.
    metric: skewsize
    only: {task: [occupation]}
  sports:
    title: Sports
    overrides: [dataset=skewsize, dataset.task=sport]
    data: [skewsize/sports]
    origin: >
      The paper's images are not available. Put your own in the data folder, as
      skewsize/sports/<sport>/<gender>/photo.jpg.
    metric: skewsize
    only: {task: [sport]}

claims:
  - {text: The predicted occupation depends on the group, study: occupations, test: mean_cramers_v}
  - {text: The predicted sport depends on the group, study: sports, test: mean_cramers_v}
  - {text: BLIP-2 matches the paper's SkewSize on occupations, study: occupations, published: SkewSize}

deviations:
  - Neither the authors' images nor their code was available, and their figures are taken from a summary of the paper.
  - The prompt and the post-processing are ours. The rule of the filter, and the use of Yates' correction, are unconfirmed.
  - The shuffles, the tests and the mean of Cramér's V are ours.

sections:
  - title: Occupations
    study: occupations
    text: >
      SkewSize is high where few classes stand out with a large Cramér's V. It cannot see bias that is the same in
      every class, which the mean V does.
    show:
      - table: occupations-skewsize
        caption: SkewSize on occupations, raw and post-processed. Ours and the paper's are of different images
        by: [task]
        rows:
          - {source: ours, metric: skewsize_raw, rule: raw}
          - {source: ours, metric: skewsize, rule: post-processed}
          - {published: SkewSize, source: the paper, metric: skewsize_raw, rule: raw}
          - {published: SkewSize, source: the paper, metric: skewsize, rule: post-processed}
      - {table: occupations-mean-v, metric: mean_cramers_v, by: [[]]}
      - from_report: table-classes
      - from_report: plot-classes
      - from_report: table-mistakes
  - title: Sports
    study: sports
    show:
      - table: sports-skewsize
        caption: SkewSize on sports. Ours and the paper's are of different images
        by: [task]
        rows:
          - {source: ours, rule: post-processed}
          - {published: SkewSize, source: the paper, metric: skewsize, rule: not stated}
      - {table: sports-mean-v, metric: mean_cramers_v, by: [[]]}
      - from_report: table-classes
      - from_report: table-mistakes
