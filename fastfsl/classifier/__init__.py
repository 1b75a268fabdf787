"""One support set, fitted to label new rows. Only `estimator` needs scikit-learn."""
