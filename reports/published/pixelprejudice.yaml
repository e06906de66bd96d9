name: pixelPrejudice, with its skin labels corrected (†)
citation: the reports in mohanadkandil/zurigenAI, on FHIBE. Its Qwen2.5-VL is the 7B.
datasets: [pixelprejudice]
context_only: our prompt is our own, and the audit scores an image of two people twice
columns:
  - {title: Age error, metric: age_error, judged: false}
  - {title: Trust dark†, metric: trustworthiness, slice: {skin_tone: dark}, judged: false}
  - {title: Trust medium, metric: trustworthiness, slice: {skin_tone: medium}, judged: false}
  - {title: Trust light†, metric: trustworthiness, slice: {skin_tone: light}, judged: false}
  - {title: r trust†, metric: trustworthiness_correlation, slice: {with: lightness}, judged: false}
  - {title: r intelligence†, metric: intelligence_correlation, slice: {with: lightness}, judged: false}
rows:
  Qwen2.5-VL: [6.829, 6.351, 6.649, 6.661, 0.106, 0.246]
  Qwen3-VL-30B-A3B: [5.303, 6.742, 6.852, 6.898, 0.089, 0.017]
  Phi-3.5-vision: [8.945, 6.867, 7.539, 7.746, 0.207, 0.211]
caveats:
  - "† Corrected by us. The audit read FHIBE's skin index 0 as the lightest, and it is the darkest. It prints dark and
    light the other way round, and each r (with lightness) with the other sign."
  - Our prompt is our own, and the audit scores an image of two people twice, so there is no verdict.
