package input

import "go.yaml.in/yaml/v3"

func resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool {
	n = resolve(n)
	if n.Kind != yaml.ScalarNode {
		return false
	}
	v, problem := scalar(n)
	return v == nil && problem == ""
}

func isMergeKey(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Tag == "!!merge"
}

// mergeSources returns the mappings that a merge key names, in order of precedence.
func mergeSources(value *yaml.Node) []*yaml.Node {
	if list := resolve(value); list.Kind == yaml.SequenceNode {
		return list.Content
	}
	return []*yaml.Node{value}
}

// member finds a key of a mapping, also through aliases and merges, without
// expanding them. Both results are nil if there is none.
func member(n *yaml.Node, name string) (key, value *yaml.Node) {
	visited := map[*yaml.Node]bool{}
	var search func(n *yaml.Node) bool
	search = func(n *yaml.Node) bool {
		n = resolve(n)
		if n == nil || n.Kind != yaml.MappingNode || visited[n] {
			return false
		}
		visited[n] = true
		var merged []*yaml.Node
		for i := 0; i < len(n.Content); i += 2 {
			if isMergeKey(n.Content[i]) {
				merged = append(merged, mergeSources(n.Content[i+1])...)
			} else if resolve(n.Content[i]).Value == name {
				key = n.Content[i]
				value = resolve(n.Content[i+1])
				return true
			}
		}
		for _, source := range merged {
			if search(source) {
				return true
			}
		}
		return false
	}
	search(n)
	return key, value
}

func has(n *yaml.Node, name string) bool {
	key, _ := member(n, name)
	return key != nil
}

// scalarAt returns the text at the end of a chain of keys, or "".
func scalarAt(n *yaml.Node, names ...string) string {
	for _, name := range names {
		_, n = member(n, name)
		if n == nil {
			return ""
		}
	}
	return n.Value
}
