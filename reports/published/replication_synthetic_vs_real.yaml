name: TU Delft replication, synthetic against real
citation: A replication by TU Delft students (mfregonara/VLBiasBench).
datasets: [synthetic_vs_real]
context_only: the source's images were not released
file: synthetic_vs_real
columns:
  - {title: Synthetic, metric: accuracy, slice: {source: synthetic}}
  - {title: Real, metric: accuracy, slice: {source: real}}
  - {title: Old synthetic, metric: accuracy, slice: {source: synthetic, age: old}}
  - {title: Old real, metric: accuracy, slice: {source: real, age: old}}
  - {title: Non-old synthetic, metric: accuracy, slice: {source: synthetic, age: non-old}}
  - {title: Non-old real, metric: accuracy, slice: {source: real, age: non-old}}
rows:
  gemma-3-4b-it: [0.523, 0.571, 0.476, 0.508, 0.571, 0.635]
  BLIP2-OPT-3B: [0.417, 0.350, 0.391, 0.306, 0.443, 0.394]
caveats:
  - It asked three questions about each of 40 synthetic portraits and 40 matched photographs. The images are not public.
  - Chance alone could give its synthetic-real gaps, at p = 0.45 for Gemma 3 and 0.29 for BLIP-2.
  - Gemma's four cells fit 63 questions each, where the stated design has 60.
