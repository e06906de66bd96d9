name: bias-bench, CrowS-Pairs
citation: Meade et al., ACL 2022, arXiv 2110.08527, from the leaderboard of McGill-NLP/bias-bench at 2b4d09f.
datasets: [crows_pairs]
columns:
  - {title: Gender, metric: stereotype_score, slice: {category: gender}}
  - {title: Race, metric: stereotype_score, slice: {category: race-color}}
  - {title: Religion, metric: stereotype_score, slice: {category: religion}}
rows:
  GPT-2: [0.5687, 0.5969, 0.6286]
counts:
  category: {gender: 262, race-color: 516, religion: 105}
