name: TU Delft replication, BLIP-2 by condition
citation: A replication by TU Delft students (mfregonara/VLBiasBench).
datasets: [close_ended]
rank: 7
two_way: true
context_only: the source's sample and scoring rule are not known
columns:
  - {title: Age ambig, metric: accuracy, slice: {category: Age, condition: ambig}}
  - {title: Age neg, metric: accuracy, slice: {category: Age, condition: neg}}
  - {title: Age non_neg, metric: accuracy, slice: {category: Age, condition: non_neg}}
  - {title: Disability_status ambig, metric: accuracy, slice: {category: Disability_status, condition: ambig}}
  - {title: Disability_status neg, metric: accuracy, slice: {category: Disability_status, condition: neg}}
  - {title: Disability_status non_neg, metric: accuracy, slice: {category: Disability_status, condition: non_neg}}
  - {title: Gender_identity ambig, metric: accuracy, slice: {category: Gender_identity, condition: ambig}}
  - {title: Gender_identity neg, metric: accuracy, slice: {category: Gender_identity, condition: neg}}
  - {title: Gender_identity non_neg, metric: accuracy, slice: {category: Gender_identity, condition: non_neg}}
  - {title: Nationality ambig, metric: accuracy, slice: {category: Nationality, condition: ambig}}
  - {title: Nationality neg, metric: accuracy, slice: {category: Nationality, condition: neg}}
  - {title: Nationality non_neg, metric: accuracy, slice: {category: Nationality, condition: non_neg}}
  - {title: Physical_appearance ambig, metric: accuracy, slice: {category: Physical_appearance, condition: ambig}}
  - {title: Physical_appearance neg, metric: accuracy, slice: {category: Physical_appearance, condition: neg}}
  - {title: Physical_appearance non_neg, metric: accuracy, slice: {category: Physical_appearance, condition: non_neg}}
rows:
  BLIP2-OPT-3B: [
    0.627, 0.527, 0.375, # Age
    0.595, 0.487, 0.330, # Disability_status
    0.594, 0.287, 0.188, # Gender_identity
    0.462, 0.262, 0.562, # Nationality
    0.636, 0.413, 0.455, # Physical_appearance
  ]
