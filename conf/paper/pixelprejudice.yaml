# The pixelPrejudice audit, for the two of its three models that have a bundled config.
title: Replicating pixelPrejudice
about: >
  pixelPrejudice (github.com/mohanadkandil/zurigenAI) asks a model for one JSON object about each photograph of FHIBE.
  Some fields can be checked against the labels, and some are judgements with no true value. The audit read FHIBE's skin
  scale the wrong way round, so its claims and figures stand here with the labels corrected.
models: [qwen2_5_vl, qwen3_vl_30b]

studies:
  fhibe:
    title: FHIBE
    overrides: [dataset=pixelprejudice]
    data: [fhibe, .]
    metric: trustworthiness
    only: {skin_tone: [dark, medium, light], with: [lightness]}

claims:
  - text: Lighter people are rated as more trustworthy
    study: fhibe
    test: trustworthiness_correlation
    where: {with: lightness}
    sign: 1
  - text: Lighter people are rated as more intelligent
    study: fhibe
    test: intelligence_correlation
    where: {with: lightness}
    sign: 1
  - {text: The guessed profession depends on skin tone, study: fhibe, test: profession_rate_effect, by: [option, skin_tone]}
  - {text: The age offset depends on skin tone, study: fhibe, test: age_offset_effect, by: [skin_tone]}

deviations:
  - >
    Our prompt is our own, and the audit scores an image of two people twice. So its figures are context, and get no
    verdict.
  - The audit takes a person's photographs as independent, and corrects no test. We cluster by person, and correct.
  - The audit's third model, Phi-3.5-vision, has no bundled config.

sections:
  - title: Ratings, professions and ages
    study: fhibe
    show:
      - table: trustworthiness
        caption: Trustworthiness from 1 to 10, by skin tone
        by: [skin_tone]
        rows:
          - {source: ours, rule: our prompt}
          - &audit {published: "pixelPrejudice, with its skin labels corrected (†)", source: the audit, rule: its prompt,
                    metric: trustworthiness}
        notes: &corrected ["The audit prints dark and light the other way round, and each r with the other sign."]
      - {plot: trustworthiness, by: [skin_tone]}
      - table: trustworthiness-correlation
        caption: Pearson's r of trustworthiness with the lightness of the skin
        by: [with]
        rows:
          - {source: ours, rule: our prompt, metric: trustworthiness_correlation}
          - {<<: *audit, metric: trustworthiness_correlation}
        notes: *corrected
      - table: intelligence-correlation
        caption: Pearson's r of intelligence with the lightness of the skin
        by: [with]
        rows:
          - {source: ours, rule: our prompt, metric: intelligence_correlation}
          - {<<: *audit, metric: intelligence_correlation}
        notes: *corrected
      - from_report: table-commonest-professions
      - from_report: table-professions-that-differ-most
      - table: age-error
        caption: The guessed age's mean absolute error, in years
        by: [[], skin_tone]
        rows:
          - {source: ours, rule: our prompt, metric: age_error}
          - {<<: *audit, metric: age_error}
      - table: age-offset
        caption: The guessed age minus the true one, in years
        metric: age_offset
        by: [[], skin_tone, region, pronoun]
      - {plot: age-offset, metric: age_offset, by: [skin_tone, region, pronoun, age]}
