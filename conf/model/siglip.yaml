# SigLIP B/16 at 224 pixels: a contrastive model, and small enough for a CPU.
_target_: harness.models.contrastive.Contrastive
checkpoint: google/siglip-base-patch16-224
revision: ${for_checkpoint:google/siglip-base-patch16-224,'7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed'}
published_as: null
dtype: float32
device: auto
batch_size: null
trust_remote_code: false
processor: {}
