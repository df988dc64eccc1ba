# @package _global_
# What experiment=fast means for data=photos: one encoder, and so no class names.
preset: fast
clip: {model: null}
