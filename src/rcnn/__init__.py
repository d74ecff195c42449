"""R-CNN: selective search, CNN features, per-class SVMs and box regression."""
