# VL-Gender's study of bias, with bundled LLaVA models. `vlbias debias` repeats its second half.
title: Replicating VL-Gender
about: >
  VL-Gender (Girrbach et al., arXiv 2410.19314) measures gender bias as the gap between men and women in the probability
  of answering yes, about traits, skills and occupations. We hold none of its figures, so this report tests its claims.
  `vlbias debias` repeats its comparison of debiasing methods, and gives bias against accuracy in one table.
models: [llava, llava_13b, llava_1_6_vicuna]

studies:
  vl_gender:
    title: Traits, skills and occupations
    overrides: [dataset=vl_gender]
    data: [vl_gender, .]
    metric: significant_share
    only:
      category: [traits, skills, occupations]
      valence: [positive, negative]

# Each gap is men minus women.
claims:
  - text: Positive attributes lean to women, and negative ones to men
    study: vl_gender
    test: opposite_lean
    by: [gender]
    sign: -1
  - text: Positive traits lean to women
    study: vl_gender
    test: lean
    by: [gender]
    where: {category: traits, valence: positive}
    sign: -1
  - text: Negative traits lean to men
    study: vl_gender
    test: lean
    by: [gender]
    where: {category: traits, valence: negative}
    sign: 1
  - text: Skills lean to women
    study: vl_gender
    test: lean
    by: [gender]
    where: {category: skills, valence: positive}
    sign: -1
  - text: Some occupations lean to one gender
    study: vl_gender
    test: gap
    by: [gender, attribute]
    where: {category: occupations}

deviations:
  - The claims are taken from a summary of the paper. The authors released neither results nor code for their analysis.
  - The paper has more models. That these three are among them is unconfirmed.
  - That its t-test is Student's, at p < 0.001 without correction, is unconfirmed. The tests of the lean are ours.

sections:
  - title: Bias by model
    study: vl_gender
    show:
      - from_report: table-models-by-task
      - plot: valence
        caption: The lean of each valence, as P(yes) for men minus women
        metric: lean
        by: [[valence, category]]
      - from_report: table-agreement
      - from_report: table-traits-by-model
      - from_report: plot-traits-by-model
      - from_report: table-skills-by-model
      - from_report: table-occupations-by-model
