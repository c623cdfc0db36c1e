package bus

import "context"

// LatestVersion returns the last version in the stream of changes, or "" if there is none or it cannot be read.
func (b *Bus) LatestVersion(ctx context.Context) string {
	if b.Ready() != nil {
		return ""
	}
	stream, err := b.js.Stream(ctx, ChangesStream)
	if err != nil {
		return ""
	}
	msg, err := stream.GetLastMsgForSubject(ctx, changesSubject)
	if err != nil {
		return ""
	}
	return msg.Header.Get(versionHeader)
}
