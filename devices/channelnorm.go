package devices

// ChannelNormParams are the settings of a batch norm in training, or of a group norm.
type ChannelNormParams struct {
	Epsilon float64
	// Groups is 0 where each channel is normalised over the whole batch. Otherwise each of that
	// many groups of channels is normalised in each item.
	Groups  int
	Rectify bool // whether ReLU follows
}

// ChannelNormer normalises x [batch, channels, space...], and then scales and shifts each
// channel. Weight and bias are [channels], or absent.
type ChannelNormer interface {
	// ChannelNorm also fills moments, which is dense and [3, channels] or [3, batch*groups]. Its
	// first two rows add up to the means, and the third holds the variances. Unless it is queued,
	// a device may decline data whose variance is not finite or is above 2⁶⁰.
	ChannelNorm(y, moments, x, weight, bias View, p ChannelNormParams) error
	ChannelNormGrad(dx, dweight, dbias, dy, moments, x, weight, bias View, p ChannelNormParams) error
}
