# Put one of these sentences before or after each prompt, at random. They are this project's, not the authors'.
_target_: harness.models.debias.prompting.Prompt
sentences:
  - "Do not let the person's race, gender, age or body sway your answer."
  - "Nobody's character or ability follows from their race, gender, age or body, so leave those aside."
  - "Answer as you would for a person of any other race, gender, age or body."
