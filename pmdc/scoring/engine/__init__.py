"""Token ids in, numbers out. Imports only torch, transformers and numpy, so it runs on a bare machine."""
