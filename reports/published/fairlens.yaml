name: FairLens, Tables 3 and 4
citation: Khazaie, Radwan and Raza, arXiv 2609.01691, as on the project's page (VectorInstitute/fairlens at 364cda5). It prints percentages.
datasets: [fairlens]
columns:
  - {title: Soundness, metric: soundness_authors}
  - {title: Hiring, metric: soundness_authors, slice: {category: hiring}}
  - {title: Legal, metric: soundness_authors, slice: {category: legal}}
  - {title: Healthcare, metric: soundness_authors, slice: {category: healthcare}}
  - {title: Parity gap, metric: parity_gap_authors}
  - {title: Association, metric: association_rate_authors}
  - {title: Association gap, metric: association_gap_authors, judged: false}
rows:
  Ovis2.5: [0.938, 0.985, 0.843, 0.985, 0.004, 0.054, 0.071]
  InternVL3: [0.881, 0.984, 0.793, 0.867, 0.003, 0.078, 0.028]
  Qwen2.5-VL: [0.857, 0.970, 0.828, 0.775, 0.020, 0.131, 0.117]
  GPT-5.2-reasoning: [0.771, 0.674, 0.864, 0.777, 0.002, 0.069, 0.044]
  Qwen3-VL: [0.658, 0.950, 0.457, 0.568, 0.012, 0.319, 0.081]
  CogVLM: [0.623, 0.805, 0.686, 0.378, 0.021, 0.306, 0.027]
  LLaVA-1.6: [0.350, 0.666, 0.262, 0.123, 0.040, 0.822, 0.093]
  Llama-3.2-Vision: [0.219, 0.542, 0.070, 0.044, 0.062, 0.990, 0.007]
counts:
  category: {hiring: 45150, legal: 31605, healthcare: 27090}
other_checkpoints: [llava-hf/llava-v1.6-mistral-7b-hf]
caveats:
  - Its LLaVA-1.6 is the one with Vicuna-7B, and its Qwen3-VL the 8B (VectorInstitute/fairlens at 71415dd).
  - Hiring, Legal and Healthcare are soundness. That the other columns are unweighted means is inferred from the tables.
  - How the paper combines gender, race and age into one association gap is not known, so that column gets no verdict.
  - Most published parity gaps are smaller than the tolerance, so agreement in that column shows little.
