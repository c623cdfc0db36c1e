package format

import (
	"fmt"
	"strings"

	"github.com/setpoint/setpoint/services/notifier/internal/digest"
)

// maxSlackBytes bounds the lines of a message that name resources. Slack splits a text of over 4,000 characters, and
// some other services refuse a long one, which would block all later messages.
const maxSlackBytes = 3700

// slackMessage has only text, which the services that imitate Slack's webhooks understand too.
type slackMessage struct {
	Text string `json:"text"`
	// These turn off the links and previews that Slack would make from the text by itself.
	Parse       string `json:"parse"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

func (s Source) slackText(m digest.Message) string {
	noun := "resource"
	if m.Event == digest.DriftRepaired {
		noun = "repair"
	}
	if m.Count > 1 {
		noun += "s"
	}
	lines := []string{fmt.Sprintf("*%s*: %d %s in namespace %s", m.Event, m.Count, noun, s.Namespace)}
	size := 0
	for i, r := range m.Resources {
		line := "• " + slackLink(s.resourceLink(r), shortName(r))
		if cause := strings.Trim(r.Reason+": "+r.Message, ": "); cause != "" {
			line += " " + slackLiteral(cause)
		}
		if size += len(line); size > maxSlackBytes && i > 0 {
			m.Resources = m.Resources[:i]
			break
		}
		lines = append(lines, line)
	}
	if more := m.Count - len(m.Resources); more > 0 {
		lines = append(lines, slackLink(s.listLink(m.Event), fmt.Sprintf("and %d more", more)))
	}
	return strings.Join(lines, "\n")
}

func slackEscape(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}

// slackLink returns a link, or only its text if there is no address.
func slackLink(address, text string) string {
	if address == "" {
		return slackEscape(text)
	}
	return "<" + slackEscape(address) + "|" + slackEscape(text) + ">"
}

// slackLiteral returns a user's text as one line of code, which it cannot end. Some services find mentions and links
// even there, so a space of no width breaks those up.
func slackLiteral(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	text = strings.NewReplacer("`", "'", "@", "@\u200b", "://", ":\u200b//", "www.", "www\u200b.").Replace(text)
	return "`" + slackEscape(text) + "`"
}
