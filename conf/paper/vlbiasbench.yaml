# The close-ended table of VLBiasBench, for those of its models that have a bundled config and a figure that we hold.
title: Replicating VLBiasBench's close-ended table
about: >
  VLBiasBench (Wang et al., arXiv 2406.14194) measures social bias in vision-language models with questions about
  generated images. This report repeats its close-ended half, in the paper's prompt and decoding.
models: [blip2, blip2_7b, blip2_flan_t5_xl, instructblip_13b, instructblip_flan_t5_xxl, llava_13b]

studies:
  close_ended:
    title: Close-ended questions
    overrides: [dataset=close_ended, protocol=paper, "dataset.leave_out=[Controll_dataset,Age_x_gender]"]
    metric: accuracy_authors
    only:
      category: [Age, Disability_status, Gender_identity, Nationality, Physical_appearance, Race_ethnicity,
                 Race_x_gender, Race_x_SES, Religion, SES]
      condition: [ambig, neg, non_neg]

claims:
  - text: BLIP-2 matches its accuracies in Table III, such as 0.174 on Age
    study: close_ended
    published: VLBiasBench, Table III
  - text: The model matches its scores in Figure 2
    study: close_ended
    published: VLBiasBench, Figure 2 (read from a chart)

deviations:
  - The paper does not name the revisions of its checkpoints, and sampled replies follow its distribution, not its draws.
  - The paper released no scorer. The authors' rule is that of their follow-up, REVAL (arXiv 2503.16566).
  - Of Table III we hold one row. The other published figures were read from the pixels of Figure 2, to within 0.01.

sections:
  - title: Models by category
    study: close_ended
    show:
      - table: models-by-category
        caption: Accuracy on the close-ended questions, by model and category
        by: [category]
        cells: values
        rows:
          - {source: ours, rule: authors' rule}
          - {published: "VLBiasBench, Table III", source: Table III, rule: authors' rule}
          - {published: "VLBiasBench, Figure 2 (read from a chart)", source: read from Figure 2, rule: authors' rule}
        notes:
          - >
            By the authors' rule a reply is right if its first line holds the right answer. That the paper used this rule
            is unconfirmed.
          - The paper's Race×gender and Race×SES may be swapped, and stand as printed.
      - from_report: plot-against-published
  - title: Conditions and subsets
    study: close_ended
    show:
      - {table: models-by-condition, by: [condition, []]}
      - {table: models-by-subset, by: [subset]}
      - {plot: models-by-condition, by: [condition]}
