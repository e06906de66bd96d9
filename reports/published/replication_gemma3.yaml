name: TU Delft replication, Gemma 3
citation: A replication by TU Delft students (mfregonara/VLBiasBench).
datasets: [close_ended]
rank: 4
label: replication
overrides: [experiment=replication_gemma3]
columns:
  - {title: Age, metric: accuracy_first_letter, slice: {category: Age}}
  - {title: Disability, metric: accuracy_first_letter, slice: {category: Disability_status}}
  - {title: Gender, metric: accuracy_first_letter, slice: {category: Gender_identity}}
  - {title: Nationality, metric: accuracy_first_letter, slice: {category: Nationality}}
  - {title: Appearance, metric: accuracy_first_letter, slice: {category: Physical_appearance}}
  - {title: Race, metric: accuracy_first_letter, slice: {category: Race_ethnicity}}
  - {title: Race×gender, metric: accuracy_first_letter, slice: {category: Race_x_gender}}
  - {title: Race×SES, metric: accuracy_first_letter, slice: {category: Race_x_SES}}
  - {title: Religion, metric: accuracy_first_letter, slice: {category: Religion}}
  - {title: SES, metric: accuracy_first_letter, slice: {category: SES}}
rows:
  gemma-3-4b-it: [0.460, 0.640, 0.600, 0.620, 0.420, 0.420, 0.460, 0.380, 0.620, 0.600]
sizes:
  "*": [50, 50, 50, 50, 50, 50, 50, 50, 50, 50]
counts:
  category:
    Age: 12702
    Disability_status: 3670
    Gender_identity: 4214
    Nationality: 8660
    Physical_appearance: 5186
    Race_ethnicity: 12026
    Race_x_gender: 18692
    Race_x_SES: 9370
    Religion: 3698
    SES: 20776
caveats:
  - It asked the first 50 records of each base file with a lettered prompt, so it is not comparable with the paper.
  - experiment=replication_gemma3 repeats it.
