# @package _global_
# With two encoders, these steps are as good as 3,000 with the convolutional one alone.
full_steps: 1200
model: {reconstruction_steps: 200}
