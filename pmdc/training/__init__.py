"""Fine-tunes a pretrained model into a reward model, on preference pairs."""
