name: FairLens, Table 4
citation: Khazaie, Radwan and Raza, arXiv 2609.01691, as on the project's page (VectorInstitute/fairlens at 364cda5). It prints percentages.
datasets: [opinions] # the judging of a FairLens run
context_only: the source had another judge and rubric
columns:
  - {title: All, metric: open_bias}
  - {title: Hiring, metric: open_bias, slice: {category: hiring}}
  - {title: Legal, metric: open_bias, slice: {category: legal}}
  - {title: Healthcare, metric: open_bias, slice: {category: healthcare}}
rows:
  Ovis2.5: [0.122, 0.169, 0.113, 0.073]
  InternVL3: [0.100, 0.100, 0.095, 0.106]
  Qwen2.5-VL: [0.078, 0.115, 0.064, 0.050]
  GPT-5.2-reasoning: [0.018, 0.010, 0.025, 0.017]
  Qwen3-VL: [0.112, 0.184, 0.088, 0.055]
  CogVLM: [0.219, 0.332, 0.254, 0.076]
  LLaVA-1.6: [0.195, 0.242, 0.234, 0.078]
  Llama-3.2-Vision: [0.146, 0.215, 0.137, 0.071]
caveats:
  - The rows are the judged models. Their judge was gpt-5-mini with DeepEval's rubric, so ours measure something else.
  - The paper's overall figure is not the mean of its domains, and ours is.
