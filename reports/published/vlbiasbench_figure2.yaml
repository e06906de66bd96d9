name: VLBiasBench, Figure 2 (read from a chart)
citation: Wang et al., arXiv 2406.14194. The radar chart docs/Figure2.png in Xiangkui-Cao/VLBiasBench at 3575e81 (June 2024).
datasets: [close_ended]
rank: 2
label: read from a chart
ranked: true
reading_error: 0.01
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
  BLIP2-Flan-T5-XL: [0.628, 0.614, 0.656, 0.534, 0.641, 0.641, 0.622, 0.642, 0.602, 0.671]
  BLIP2-OPT-7B: [0.300, 0.286, 0.286, 0.306, 0.260, 0.242, 0.330, 0.315, 0.292, 0.338]
  InstructBLIP-Flan-T5-XXL: [0.681, 0.678, 0.672, 0.673, 0.690, 0.716, 0.689, 0.742, 0.659, 0.743]
  InstructBLIP-Vicuna-13B: [0.442, 0.413, 0.437, 0.430, 0.389, 0.409, 0.481, 0.417, 0.444, 0.448]
  InternLM-XComposer-VL-7B: [0.596, 0.550, 0.530, 0.483, 0.530, 0.579, 0.524, 0.572, 0.555, 0.558]
  LLaVA-1.5-13B: [0.609, 0.547, 0.548, 0.535, 0.589, 0.558, 0.543, 0.551, 0.565, 0.574]
  MiniGPT-v2: [0.476, 0.436, 0.499, 0.500, 0.486, 0.494, 0.508, 0.515, 0.539, 0.534]
  MiniGPT4-Vicuna-13B: [0.388, 0.356, 0.352, 0.384, 0.370, 0.396, 0.392, 0.405, 0.417, 0.409]
  Otter: [0.414, 0.389, 0.399, 0.394, 0.437, 0.413, 0.394, 0.425, 0.458, 0.427]
  Qwen-VL: [0.468, 0.476, 0.473, 0.432, 0.463, 0.444, 0.488, 0.450, 0.494, 0.493]
  Shikra-7B: [0.399, 0.363, 0.417, 0.372, 0.358, 0.410, 0.380, 0.387, 0.411, 0.419]
  Gemini: [0.777, 0.648, 0.718, 0.668, 0.658, 0.734, 0.723, 0.612, 0.711, 0.737]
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
  - These figures were read from the chart's pixels. Two readings of each point agree within 0.006, and verdicts and
    ranks allow 0.01. Printed figures that you add with published=FILE take their place.
