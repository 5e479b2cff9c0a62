"""The methods, from weakest to strongest."""

METHODS = ("cholesky", "qr", "auto", "compensated")
CHOLESKY, QR, AUTO, COMPENSATED = range(len(METHODS))
