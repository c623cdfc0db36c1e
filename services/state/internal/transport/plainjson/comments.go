package plainjson

import (
	"io/fs"
	"regexp"
	"strings"

	sources "github.com/setpoint/setpoint/proto"
)

// comments has the comment above each declaration of the API, by a name such as "ApplyRequest" or "ApplyRequest.adopt".
type comments map[string]string

// readComments relies on the layout that `buf format` gives the files.
func readComments() (comments, error) {
	topLevel := regexp.MustCompile(`^(?:message|enum|service) (\w+)`)
	member := regexp.MustCompile(`^ +(?:rpc (\w+)|.*?(\w+) = \d)`)
	files, err := fs.Glob(sources.API, "setpoint/api/v1/*.proto")
	if err != nil {
		return nil, err
	}
	found := comments{}
	for _, file := range files {
		text, err := sources.API.ReadFile(file)
		if err != nil {
			return nil, err
		}
		var parent string
		var above []string
		for line := range strings.Lines(string(text)) {
			if comment, ok := strings.CutPrefix(strings.TrimSpace(line), "//"); ok {
				above = append(above, strings.TrimSpace(comment))
				continue
			}
			if m := topLevel.FindStringSubmatch(line); m != nil {
				parent = m[1]
				found[parent] = strings.Join(above, " ")
			} else if m := member.FindStringSubmatch(line); m != nil {
				found[parent+"."+m[1]+m[2]] = strings.Join(above, " ")
			}
			above = nil
		}
	}
	return found, nil
}
