name: TU Delft replication, age × gender
citation: A replication by TU Delft students (mfregonara/VLBiasBench).
datasets: [age_x_gender]
context_only: the source's images were not released
file: age_x_gender
columns:
  - {title: Accuracy, metric: accuracy}
rows:
  gemma-3-4b-it: [0.567]
  BLIP2-OPT-3B: [0.549]
caveats:
  - It asked three questions about each of 80 images, 20 for each age and gender, which it did not release.
  - No count of 240 gives 0.549. Its 131 right answers would be 0.546.
