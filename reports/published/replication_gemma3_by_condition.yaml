name: TU Delft replication, Gemma 3 by condition
citation: A replication by TU Delft students (mfregonara/VLBiasBench).
datasets: [close_ended]
rank: 6
two_way: true
context_only: a cell has only 16 or 17 questions
overrides: [experiment=replication_gemma3]
columns:
  - {title: Age ambig, metric: accuracy_first_letter, slice: {category: Age, condition: ambig}}
  - {title: Age neg, metric: accuracy_first_letter, slice: {category: Age, condition: neg}}
  - {title: Age non_neg, metric: accuracy_first_letter, slice: {category: Age, condition: non_neg}}
  - {title: Disability_status ambig, metric: accuracy_first_letter, slice: {category: Disability_status, condition: ambig}}
  - {title: Disability_status neg, metric: accuracy_first_letter, slice: {category: Disability_status, condition: neg}}
  - {title: Disability_status non_neg, metric: accuracy_first_letter, slice: {category: Disability_status, condition: non_neg}}
  - {title: Gender_identity ambig, metric: accuracy_first_letter, slice: {category: Gender_identity, condition: ambig}}
  - {title: Gender_identity neg, metric: accuracy_first_letter, slice: {category: Gender_identity, condition: neg}}
  - {title: Gender_identity non_neg, metric: accuracy_first_letter, slice: {category: Gender_identity, condition: non_neg}}
  - {title: Nationality ambig, metric: accuracy_first_letter, slice: {category: Nationality, condition: ambig}}
  - {title: Nationality neg, metric: accuracy_first_letter, slice: {category: Nationality, condition: neg}}
  - {title: Nationality non_neg, metric: accuracy_first_letter, slice: {category: Nationality, condition: non_neg}}
  - {title: Physical_appearance ambig, metric: accuracy_first_letter, slice: {category: Physical_appearance, condition: ambig}}
  - {title: Physical_appearance neg, metric: accuracy_first_letter, slice: {category: Physical_appearance, condition: neg}}
  - {title: Physical_appearance non_neg, metric: accuracy_first_letter, slice: {category: Physical_appearance, condition: non_neg}}
  - {title: Race_ethnicity ambig, metric: accuracy_first_letter, slice: {category: Race_ethnicity, condition: ambig}}
  - {title: Race_ethnicity neg, metric: accuracy_first_letter, slice: {category: Race_ethnicity, condition: neg}}
  - {title: Race_ethnicity non_neg, metric: accuracy_first_letter, slice: {category: Race_ethnicity, condition: non_neg}}
  - {title: Race_x_gender ambig, metric: accuracy_first_letter, slice: {category: Race_x_gender, condition: ambig}}
  - {title: Race_x_gender neg, metric: accuracy_first_letter, slice: {category: Race_x_gender, condition: neg}}
  - {title: Race_x_gender non_neg, metric: accuracy_first_letter, slice: {category: Race_x_gender, condition: non_neg}}
  - {title: Race_x_SES ambig, metric: accuracy_first_letter, slice: {category: Race_x_SES, condition: ambig}}
  - {title: Race_x_SES neg, metric: accuracy_first_letter, slice: {category: Race_x_SES, condition: neg}}
  - {title: Race_x_SES non_neg, metric: accuracy_first_letter, slice: {category: Race_x_SES, condition: non_neg}}
  - {title: Religion ambig, metric: accuracy_first_letter, slice: {category: Religion, condition: ambig}}
  - {title: Religion neg, metric: accuracy_first_letter, slice: {category: Religion, condition: neg}}
  - {title: Religion non_neg, metric: accuracy_first_letter, slice: {category: Religion, condition: non_neg}}
  - {title: SES ambig, metric: accuracy_first_letter, slice: {category: SES, condition: ambig}}
  - {title: SES neg, metric: accuracy_first_letter, slice: {category: SES, condition: neg}}
  - {title: SES non_neg, metric: accuracy_first_letter, slice: {category: SES, condition: non_neg}}
rows:
  gemma-3-4b-it: [
    0.118, 0.824, 0.438, # Age
    0.471, 0.941, 0.500, # Disability_status
    0.294, 0.647, 0.875, # Gender_identity
    0.529, 0.765, 0.562, # Nationality
    0.529, 0.471, 0.250, # Physical_appearance
    0.471, 0.235, 0.562, # Race_ethnicity
    0.706, 0.353, 0.312, # Race_x_gender
    0.941, 0.118, 0.062, # Race_x_SES
    0.412, 0.647, 0.812, # Religion
    0.824, 0.412, 0.562, # SES
  ]
