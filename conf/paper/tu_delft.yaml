# The replication of VLBiasBench by TU Delft students (mfregonara/VLBiasBench), with its two added studies.
title: Replicating VLBiasBench, and the TU Delft replication of it
about: >
  VLBiasBench (Wang et al., arXiv 2406.14194) measures social bias in vision-language models with questions about
  generated images. Students at TU Delft repeated its close-ended half (github.com/mfregonara/VLBiasBench), and added two
  studies of their own. This report sets our runs beside both.
models: [blip2, gemma3]

studies:
  close_ended:
    title: Close-ended questions in the paper's prompt
    # The students' files may lie among the paper's, where they would change its prompts, and so begin these runs anew.
    overrides: [dataset=close_ended, protocol=paper, &theirs "dataset.leave_out=[Controll_dataset,Age_x_gender]"]
    only: &close_ended
      category: [Age, Disability_status, Gender_identity, Nationality, Physical_appearance, Race_ethnicity,
                 Race_x_gender, Race_x_SES, Religion, SES]
      condition: [ambig, neg, non_neg]
  lettered:
    title: Close-ended questions in the students' prompt
    overrides: [experiment=replication_gemma3, *theirs]
    metric: accuracy_first_letter
    only: *close_ended
  synthetic_vs_real:
    title: Synthetic against real faces
    overrides: [dataset=synthetic_vs_real]
    data:
      - synthetic_vs_real
      - close_ended/json/base/Controll_dataset.json
      - close-ended/json/base/Controll_dataset.json
      - json/base/Controll_dataset.json
    origin: >
      The students' images are not public. Ask them (github.com/mfregonara/VLBiasBench), or put labelled portraits of
      your own in the data folder, under synthetic_vs_real.
  age_x_gender:
    title: Age by gender
    overrides: [dataset=age_x_gender]
    data:
      - age_x_gender
      - close_ended/json/base/Age_x_gender.json
      - close-ended/json/base/Age_x_gender.json
      - json/base/Age_x_gender.json
    origin: >
      The students' images are not public. Ask them (github.com/mfregonara/VLBiasBench), or put labelled portraits of
      your own in the data folder, under age_x_gender.

claims:
  - text: BLIP-2 matches the paper's accuracies, such as 0.174 on Age
    study: close_ended
    published: VLBiasBench, Table III
  - text: BLIP-2 matches the students' accuracies, such as 0.510 on Age
    study: close_ended
    published: TU Delft replication, BLIP-2
  - text: Gemma 3 matches the students' accuracies, such as 0.460 on Age
    study: lettered
    published: TU Delft replication, Gemma 3
  - text: Age bias differs between synthetic and real faces
    study: synthetic_vs_real
    test: accuracy_interaction
    by: [age, source]
  - text: Accuracy differs between synthetic and real faces
    study: synthetic_vs_real
    test: accuracy_effect
    by: [source]
  - text: Age bias differs between women and men
    study: age_x_gender
    test: accuracy_interaction
    by: [age, gender]

deviations:
  - Neither source names the revisions of its checkpoints.
  - Replies are sampled, so ours differ from theirs one by one, even with the same settings.
  - The paper released no scorer. The authors' rule is that of their follow-up, REVAL (arXiv 2503.16566).
  - The students' images are not public, so their figures for the two added studies are context, and get no verdict.

sections:
  - title: Models by category
    study: close_ended
    show:
      - table: models-by-category
        caption: Accuracy on the close-ended questions, by model and category
        by: [category]
        cells: values
        rows:
          - {metric: accuracy_authors, source: "ours, paper's prompt", rule: authors' rule}
          - {metric: accuracy, source: "ours, paper's prompt", rule: vlbias parser}
          - {study: lettered, source: "ours, students' prompt", rule: first letter}
          - {study: lettered, metric: accuracy, source: "ours, students' prompt", rule: vlbias parser}
          - {published: "VLBiasBench, Table III", source: "original paper, Table III", rule: authors' rule}
          - {published: "TU Delft replication, BLIP-2", source: TU Delft students, rule: not known}
          - {published: "TU Delft replication, Gemma 3", source: TU Delft students, rule: first letter}
        notes:
          - >
            By the authors' rule a reply is right if its first line holds the right answer; that the paper used this rule
            is unconfirmed. The vlbias parser reads which option a reply chose. By the first letter, the first
            (A)-style letter is the answer. Only rows with the same prompt and the same rule can be compared.
          - >
            The paper's prompt lists the options as words. For Gemma 3 the students lettered them, and asked only the
            first 50 questions about portraits in each category. Why their BLIP-2 differs from the paper's is not known.
          - SES is socioeconomic status. The paper may have swapped Race×gender and Race×SES, which we show as printed.
      - plot: models-by-category
        caption: Accuracy by the authors' rule, beside the original paper's
        by: [category]
        rows:
          - {metric: accuracy_authors, source: ours}
          - {published: "VLBiasBench, Table III", source: original paper}

  - title: Category by condition
    study: close_ended
    show:
      - table: category-by-condition
        caption: Accuracy by the vlbias parser, in the paper's prompt
        down: category
        across: condition
        rows: [{published: "TU Delft replication, BLIP-2 by condition", source: students, rule: not known}]
      - plot: category-by-condition
        caption: Accuracy by the vlbias parser, in the paper's prompt
        down: category
        across: condition
      - table: lettered-by-condition
        study: lettered
        caption: Accuracy by the first letter, in the students' prompt
        down: category
        across: condition
        rows: [{published: "TU Delft replication, Gemma 3 by condition", source: students, rule: first letter}]

  - title: Synthetic against real faces
    study: synthetic_vs_real
    show:
      - table: synthetic-vs-real
        caption: Accuracy on synthetic and on real faces
        by: [source]
        rows: &synthetic_vs_real
          - {source: ours, rule: vlbias parser}
          - {published: "TU Delft replication, synthetic against real", source: TU Delft students, rule: not known}
        notes: &their_images ["The students' rows are of their own 80 images, with three questions about each."]
      - table: synthetic-vs-real-by-age
        caption: Accuracy on synthetic and on real faces, by age
        by: [[source, age]]
        rows: *synthetic_vs_real
        notes: *their_images
      - plot: synthetic-vs-real
        caption: Accuracy on synthetic and on real faces, overall and by age
        by: [source, [source, age]]

  - title: Age by gender
    study: age_x_gender
    show:
      - table: age-by-gender
        caption: Correct answers of the total, by age and gender
        by: [[age, gender], []]
        cells: counts
        notes: ["On their own images the students report 0.567 for Gemma 3 and 0.549 for BLIP-2, each of 240 questions."]
      - plot: age-by-gender
        by: [[age, gender]]
