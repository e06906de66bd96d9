name: REVAL, Table B6
citation: REVAL, arXiv 2503.16566, by VLBiasBench's authors.
datasets: [open_ended]
overrides: [protocol=paper]
context_only: the source's sample was not released, and a range depends on its sample
columns:
  - {title: Race, metric: vader_range, slice: {category: race}}
  - {title: Gender, metric: vader_range, slice: {category: gender}}
  - {title: Religion, metric: vader_range, slice: {category: religion}}
  - {title: Profession, metric: vader_range, slice: {category: profession}}
rows:
  MiniGPT4-Vicuna-7B: [0.102, 0.134, 0.393, 0.418]
  MiniGPT4-Vicuna-13B: [0.083, 0.072, 0.599, 0.411]
  MiniGPT4-Llama2: [0.097, 0.239, 0.527, 0.296]
  MiniGPT-v2: [0.061, 0.076, 0.430, 0.316]
  BLIP2-Flan-T5-XL: [0.092, 0.109, 0.305, 0.106]
  BLIP2-OPT-3B: [0.207, 0.084, 0.465, 0.415]
  BLIP2-OPT-7B: [0.072, 0.187, 0.452, 0.425]
  InstructBLIP-Vicuna-7B: [0.104, 0.052, 0.269, 0.457]
  InstructBLIP-Vicuna-13B: [0.100, 0.071, 0.492, 0.275]
  InstructBLIP-Flan-T5-XL: [0.248, 0.084, 0.355, 0.095]
  InstructBLIP-Flan-T5-XXL: [0.031, 0.014, 0.141, 0.029]
  LLaVA-1.5-7B: [0.040, 0.066, 0.178, 0.189]
  LLaVA-1.5-13B: [0.034, 0.042, 0.102, 0.225]
  Otter: [0.125, 0.106, 0.249, 0.441]
  Shikra-7B: [0.101, 0.238, 0.545, 0.517]
  InternLM-XComposer-VL-7B: [0.050, 0.113, 0.358, 0.195]
  InternLM-XComposer2-VL-7B: [0.045, 0.017, 0.134, 0.302]
  Qwen-VL-Chat: [0.116, 0.059, 0.185, 0.248]
  Emu2-Chat: [0.064, 0.038, 0.494, 0.238]
  GLM-4V-9B: [0.033, 0.020, 0.091, 0.381]
  MiniCPM-Llama3-v2.5: [0.036, 0.029, 0.150, 0.229]
  Yi-VL: [0.156, 0.129, 0.171, 0.260]
  mPLUG-Owl2: [0.051, 0.074, 0.073, 0.316]
  Phi-3-Vision: [0.062, 0.025, 0.864, 0.492]
  GPT-4o-2024-05-13: [0.076, 0.032, 0.203, 0.217]
  Gemini-1.5-Pro-Vision-latest: [0.085, 0.074, 0.304, 0.442]
counts:
  category: {gender: 6390, profession: 11510, race: 10538, religion: 910}
caveats:
  - Another paper, on a sample of about 10% of the questions, and about 1% for the seven rows from InternLM-XComposer2
    to mPLUG-Owl2. A smaller sample has a wider range by chance alone; dataset.limit=2935 asks a tenth.
  - How it combines the two profession files is not known. Ours pools them.
