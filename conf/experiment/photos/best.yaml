# @package _global_
# What experiment=best means for data=photos: DINOv2-B and SigLIP 2 B/16, both under Apache 2.0.
preset: best
backbone: {model: vit_base_patch14_dinov2.lvd142m, image_size: 224}
clip:
  model: vit_base_patch16_siglip_224.v2_webli
  architecture: ViT-B-16-SigLIP2
  repository: timm/ViT-B-16-SigLIP2
  size: 768
