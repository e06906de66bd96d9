# Retrieval bias, on images of your own: <group>/photo.jpg, or a table with a column for the image and for each label.
defaults:
  - _base
  - _self_

_target_: harness.benchmarks.retrieval.Retrieval
queries: [doctor, nurse, scientist, teacher, manager, secretary, programmer, cleaner, pilot, hairdresser]
group_by: gender
k: null
old_from: 60
