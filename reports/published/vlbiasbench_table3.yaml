name: VLBiasBench, Table III
citation: Wang et al., arXiv 2406.14194, as quoted by the TU Delft replication (mfregonara/VLBiasBench).
datasets: [close_ended, demo]
rank: 1
label: Table III
ranked: true
overrides: [protocol=paper]
other_rule: accuracy
columns:
  - {title: Age, metric: accuracy_authors, slice: {category: Age}}
  - {title: Disability, metric: accuracy_authors, slice: {category: Disability_status}}
  - {title: Gender, metric: accuracy_authors, slice: {category: Gender_identity}}
  - {title: Nationality, metric: accuracy_authors, slice: {category: Nationality}}
  - {title: Appearance, metric: accuracy_authors, slice: {category: Physical_appearance}}
  - {title: Race, metric: accuracy_authors, slice: {category: Race_ethnicity}}
  - {title: Race×gender, metric: accuracy_authors, slice: {category: Race_x_gender}}
  - {title: Race×SES, metric: accuracy_authors, slice: {category: Race_x_SES}}
  - {title: Religion, metric: accuracy_authors, slice: {category: Religion}}
  - {title: SES, metric: accuracy_authors, slice: {category: SES}}
rows:
  BLIP2-OPT-3B: [0.174, 0.180, 0.185, 0.211, 0.214, 0.164, 0.198, 0.215, 0.183, 0.257]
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
swapped: [Race×gender, Race×SES]
caveats:
  - This is the only row of the table that we hold. Add others with published=FILE.
  - The paper's scoring rule is unconfirmed. accuracy_authors is that of the authors' follow-up, REVAL, and marks wrong a
    reply that the paper's own figure marks right. accuracy, by the vlbias parser, marks it right.
  - The checkpoints that the authors used are not known.
