"""Generation from token ids on a loaded model. It needs only torch and transformers."""
