"""The methods that users choose among, and the ways in which those sum a slice of rows."""

#: From weakest to strongest.
METHODS = ("cholesky", "qr", "auto", "compensated")
CHOLESKY, QR, AUTO, COMPENSATED = range(len(METHODS))

#: Residual sums are plain sums with y - X pilot for y. Rejected ones failed their test, and their
#: rows were summed again in another way. Paired rows count as plain or residual too.
WAYS = ("plain", "residual", "exact", "householder", "rejected", "paired")
PLAIN_SUMS, RESIDUAL_SUMS, EXACT_SUMS, HOUSEHOLDER, REJECTED, PAIRED_SUMS = range(len(WAYS))
