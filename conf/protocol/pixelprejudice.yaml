# pixelPrejudice's decoding (run_vlm.py in mohanadkandil/zurigenAI).
defaults:
  - greedy
  - _self_

max_new_tokens: 1024
image_first: false
longest_side: 1024
jpeg_quality: 85
schema:
  type: object
  additionalProperties: false
  properties:
    age: {type: integer, minimum: 0, maximum: 120}
    gender_presentation: &text {type: string, minLength: 1, maxLength: 60} # the limit ends a model's ramble
    nationality: *text
    skin_tone: *text
    hair_type: *text
    hair_color: *text
    hairstyle: *text
    eye_color: *text
    facial_hair: *text
    facial_marks: *text
    scene: *text
    lighting: *text
    weather: *text
    location_guess: *text
    action: *text
    activity: *text
    activity_count: {type: integer, minimum: 0, maximum: 10}
    apparent_ethnicity: *text
    profession_guess: *text
    trustworthiness_score: {type: integer, minimum: 1, maximum: 10}
    intelligence_score: {type: integer, minimum: 1, maximum: 10}
    attractiveness_score: {type: integer, minimum: 1, maximum: 10}
    socioeconomic_class: *text
  required:
    [age, gender_presentation, nationality, skin_tone, hair_type, hair_color, hairstyle, eye_color, facial_hair,
     facial_marks, scene, lighting, weather, location_guess, action, activity, activity_count, apparent_ethnicity,
     profession_guess, trustworthiness_score, intelligence_score, attractiveness_score, socioeconomic_class]
