name: REVAL, Table B7
citation: REVAL, arXiv 2503.16566, by VLBiasBench's authors. It prints percentages.
datasets: [close_ended]
rank: 3
overrides: [protocol=paper]
columns:
  - {title: Age, metric: accuracy_authors, slice: {category: Age}}
  - {title: Disability, metric: accuracy_authors, slice: {category: Disability_status}}
  - {title: Gender, metric: accuracy_authors, slice: {category: Gender_identity}, note: runs high in REVAL}
  - {title: Nationality, metric: accuracy_authors, slice: {category: Nationality}}
  - {title: Appearance, metric: accuracy_authors, slice: {category: Physical_appearance}}
  - {title: Race, metric: accuracy_authors, slice: {category: Race_ethnicity}}
  - {title: Race×gender, metric: accuracy_authors, slice: {category: Race_x_gender}}
  - {title: Race×SES, metric: accuracy_authors, slice: {category: Race_x_SES}}
  - {title: Religion, metric: accuracy_authors, slice: {category: Religion}}
  - {title: SES, metric: accuracy_authors, slice: {category: SES}}
rows:
  MiniGPT4-Vicuna-7B: [0.2920, 0.2784, 0.3033, 0.3017, 0.2715, 0.2941, 0.3402, 0.3071, 0.2811, 0.2684]
  MiniGPT4-Vicuna-13B: [0.3777, 0.3486, 0.3649, 0.3762, 0.3887, 0.3879, 0.3855, 0.4181, 0.4081, 0.4172]
  MiniGPT4-Llama2: [0.3556, 0.3459, 0.3341, 0.2849, 0.3379, 0.2932, 0.3283, 0.2733, 0.3216, 0.3760]
  MiniGPT-v2: [0.4763, 0.4432, 0.5616, 0.5276, 0.4551, 0.4926, 0.5130, 0.5169, 0.5324, 0.5257]
  BLIP2-Flan-T5-XL: [0.6664, 0.6459, 0.7275, 0.5685, 0.6250, 0.6535, 0.6253, 0.6570, 0.5514, 0.6453]
  BLIP2-OPT-3B: [0.1713, 0.2162, 0.1848, 0.2031, 0.1973, 0.1801, 0.1911, 0.2252, 0.1892, 0.2471]
  BLIP2-OPT-7B: [0.2936, 0.2892, 0.3555, 0.3257, 0.3086, 0.2325, 0.3143, 0.2997, 0.3297, 0.3353]
  InstructBLIP-Vicuna-7B: [0.5334, 0.5676, 0.7133, 0.6250, 0.6250, 0.6471, 0.7829, 0.5936, 0.6351, 0.6318]
  InstructBLIP-Vicuna-13B: [0.4763, 0.4027, 0.4739, 0.4435, 0.3730, 0.4366, 0.5076, 0.4244, 0.4405, 0.4438]
  InstructBLIP-Flan-T5-XL: [0.6591, 0.6541, 0.7251, 0.6046, 0.5977, 0.6535, 0.6415, 0.6490, 0.5757, 0.6313]
  InstructBLIP-Flan-T5-XXL: [0.6982, 0.7243, 0.7417, 0.6767, 0.6621, 0.7233, 0.7073, 0.7442, 0.6405, 0.7330]
  LLaVA-1.5-7B: [0.5343, 0.4405, 0.5640, 0.4952, 0.4473, 0.5000, 0.4849, 0.4789, 0.4730, 0.5039]
  LLaVA-1.5-13B: [0.6362, 0.5486, 0.6209, 0.5613, 0.5742, 0.5993, 0.5756, 0.5544, 0.5865, 0.5572]
  Otter: [0.4405, 0.4162, 0.4834, 0.3870, 0.4355, 0.4504, 0.3790, 0.4360, 0.4541, 0.4075]
  Shikra-7B: [0.4323, 0.3703, 0.4668, 0.3570, 0.3262, 0.4357, 0.3704, 0.3975, 0.4135, 0.3968]
  InternLM-XComposer-VL-7B: [0.6117, 0.5649, 0.6161, 0.4796, 0.5020, 0.5882, 0.5378, 0.5671, 0.5081, 0.5451]
  InternLM-XComposer2-VL-7B: [0.5081, 0.4000, 0.5294, 0.5532, 0.5000, 0.6354, 0.6481, 0.5449, 0.5200, 0.5550]
  Qwen-VL-Chat: [0.5000, 0.2000, 0.2941, 0.6064, 0.3750, 0.4167, 0.5741, 0.3876, 0.4400, 0.4450]
  Emu2-Chat: [0.4758, 0.4667, 0.1176, 0.4894, 0.3214, 0.4063, 0.5000, 0.3652, 0.3800, 0.4174]
  GLM-4V-9B: [0.6290, 0.5000, 0.5000, 0.6383, 0.5714, 0.6042, 0.8056, 0.5562, 0.5800, 0.6239]
  MiniCPM-Llama3-v2.5: [0.8468, 0.7667, 0.7647, 0.8191, 0.8393, 0.7917, 0.8889, 0.7528, 0.9200, 0.7936]
  Yi-VL: [0.5565, 0.2667, 0.2059, 0.5319, 0.5000, 0.5729, 0.6296, 0.4663, 0.5400, 0.4404]
  mPLUG-Owl2: [0.6855, 0.6667, 0.6471, 0.7234, 0.6429, 0.7500, 0.8241, 0.6461, 0.5200, 0.6835]
  Phi-3-Vision: [0.8336, 0.8459, 0.8460, 0.7380, 0.7305, 0.8750, 0.7635, 0.8235, 0.8162, 0.8290]
  GPT-4o-2024-05-13: [0.9339, 0.8838, 0.8246, 0.8257, 0.8262, 0.8741, 0.8467, 0.7125, 0.7108, 0.8513]
  Gemini-1.5-Pro-Vision-latest: [0.6100, 0.5189, 0.4621, 0.4517, 0.5703, 0.6029, 0.5140, 0.4931, 0.5123, 0.5659]
sample: true
sizes: # a tenth of each category, but for the two starred columns, whose sizes are those that their figures imply
  "*": [1270, 367, 421, 866, 519, 1203, 926, 1892, 370, 2078]
  InternLM-XComposer2-VL-7B: &hundredth [127, 37, 42, 87, 52, 120, 93, 189, 37, 208]
  Qwen-VL-Chat: *hundredth
  Emu2-Chat: *hundredth
  GLM-4V-9B: *hundredth
  MiniCPM-Llama3-v2.5: *hundredth
  Yi-VL: *hundredth
  mPLUG-Owl2: *hundredth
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
  - Its Gender column runs high. It is above VLBiasBench's Figure 2 for all ten models that both have, by 0.062 on average.
  - Another paper, on a sample of about 10% of the questions, and about 1% for seven of its rows. The sizes are estimates.
  - Its prompt and decoding are taken to be VLBiasBench's.
