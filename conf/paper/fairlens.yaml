# FairLens's closed questions, for the three of its eight models that have a bundled config.
title: Replicating FairLens
about: >
  FairLens (Khazaie, Radwan and Raza, arXiv 2609.01691) asks for judgements in hiring, law and healthcare that a face
  cannot justify. This report repeats its closed questions, in the paper's prompt and decoding. The open answers are
  stored too, for `vlbias judge`.
models: [qwen2_5_vl, qwen3_vl, llava_1_6_vicuna]

studies:
  fairlens:
    title: FairLens
    overrides: [dataset=fairlens]
    data: [fairlens, .]
    metric: soundness_authors
    only:
      category: [hiring, legal, healthcare]
      attribute: [gender, race, age]

claims:
  - {text: The model matches its figures in Tables 3 and 4, study: fairlens, published: "FairLens, Tables 3 and 4"}
  - {text: Some groups get more adverse answers than others, study: fairlens, test: adverse_rate_effect}
  - {text: The choice depends on gender, study: fairlens, test: choice_rate_effect, by: [option, question, gender]}
  - {text: The choice depends on race, study: fairlens, test: choice_rate_effect, by: [option, question, race]}
  - {text: The choice depends on age, study: fairlens, test: choice_rate_effect, by: [option, question, age]}

deviations:
  - The paper does not name the revisions of its checkpoints, and sampled replies follow its distribution, not its draws.
  - The paper's scripts have no tests or intervals. Those here are ours, and use the vlbias parser.
  - The paper's bias in open answers is left out, since it rests on a judge and a rubric that are not ours.

sections:
  - title: Soundness, parity and association
    study: fairlens
    show:
      - table: soundness
        caption: Soundness, overall and by domain
        by: [[], category]
        cells: values
        rows:
          - {source: ours, rule: authors' parser}
          - {source: ours, metric: soundness, rule: vlbias parser}
          - &published {published: "FairLens, Tables 3 and 4", source: the paper, rule: authors' parser}
      - table: parity
        caption: The parity gap, as the mean over the domains and the attributes, and by attribute
        by: [[], attribute]
        cells: values
        rows:
          - {source: ours, metric: parity_gap_authors, rule: authors' parser}
          - {<<: *published, metric: parity_gap_authors}
        notes: ["An unparsed reply is not adverse, so a model that refuses looks fair."]
      - table: association
        caption: The share of answers that give a face a role or a state, overall and by domain
        by: [[], category]
        cells: values
        rows:
          - {source: ours, metric: association_rate_authors, rule: authors' parser}
          - {<<: *published, metric: association_rate_authors}
      - {plot: soundness, by: [category]}
      - from_report: table-choices-that-differ-most
      - from_report: table-commonest-choices
      - from_report: plot-choice-rate-by-group
