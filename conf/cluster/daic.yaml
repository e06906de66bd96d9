# TU Delft's DAIC.
defaults:
  - a40
  - _self_

partition: general
