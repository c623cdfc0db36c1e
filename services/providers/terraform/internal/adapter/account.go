package adapter

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
)

// distinguishingOutput matches the outputs that differ between two external resources of one name in different
// accounts.
var distinguishingOutput = regexp.MustCompile(
	`^(arn|self_link|uid|uuid|unique_id|owner_id|account_id|creat(ed|ion|e)_(at|on|time|date|timestamp))$`)

// login says with which credentials a state was read. It is part of a record.
type login struct {
	Target string `json:"target"`
	// Credentials is a digest of them.
	Credentials string `json:"credentials"`
}

// login returns nil if other credentials could not lead to another account without changing the target.
func (c *call) login() *login {
	if len(c.credentials) == 0 || c.session.asked || c.kind.Plugin.Mapping.Config.SingleTenant {
		return nil
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", slices.Sorted(slices.Values(c.credentials))))
	return &login{Target: c.session.target, Credentials: fmt.Sprintf("%x", sum)}
}

// credentialsChanged reports whether the stored state was read with other credentials, at what seems to be the
// same target.
func (c *call) credentialsChanged() bool {
	before, now := c.record.Login, c.login()
	return c.resource.GetOwned() && before != nil && now != nil &&
		before.Target == now.Target && before.Credentials != now.Credentials
}

// checkAccount compares what new credentials have read with the last state, since they may belong to another
// account. It is an error if that is not the same external resource. The result is marked if that is uncertain.
func (c *call) checkAccount(last, current externalResource) (externalResource, error) {
	const advice = "so they may belong to another account; restore the earlier credentials, " +
		"or delete the resource with --abandon and apply it again"
	if !current.exists() {
		return current, fmt.Errorf("the external resource is not found with the ProviderConfig's new credentials, %s", advice)
	}
	identified, changed := false, false
	for _, m := range c.typ.Members {
		before, now := c.text(last, m.Name), c.text(current, m.Name)
		switch {
		case slices.Contains(c.kind.Rule.Volatile, m.Name):
		case m.Settable() || before == "" || !distinguishingOutput.MatchString(m.Name):
			changed = changed || before != now
		case before != now:
			return c.absent(), fmt.Errorf(
				"the ProviderConfig's new credentials find an external resource with another %s, %s", m.Field, advice)
		default:
			identified = true
		}
	}
	current.maybeOtherAccount = changed && !identified
	return current, nil
}
