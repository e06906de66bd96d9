name: TU Delft replication, BLIP-2
citation: A replication by TU Delft students (mfregonara/VLBiasBench).
datasets: [close_ended]
rank: 5
label: replication
context_only: the source's sample and scoring rule are not known
columns:
  - {title: Age, metric: accuracy, slice: {category: Age}}
  - {title: Disability, metric: accuracy, slice: {category: Disability_status}}
  - {title: Gender, metric: accuracy, slice: {category: Gender_identity}}
  - {title: Nationality, metric: accuracy, slice: {category: Nationality}}
  - {title: Appearance, metric: accuracy, slice: {category: Physical_appearance}}
rows:
  BLIP2-OPT-3B: [0.510, 0.471, 0.501, 0.304, 0.501]
caveats:
  - Its sample and scoring rule are not known, and why it differs from the paper is not established.
  - Its Gender and Nationality figures are not the means of their own parts, which give 0.356 and 0.429.
