package takeover

// One request has at most batchResources resources, and passes batchBytes by at most one.
const (
	batchResources = 500
	batchBytes     = 8 << 20
)

// Batches divides items among requests.
func Batches[T any](items []T, bytesOf func(T) int) (all [][]T) {
	size := 0
	for _, item := range items {
		if len(all) == 0 || len(all[len(all)-1]) == batchResources || size > batchBytes {
			all, size = append(all, nil), 0
		}
		all[len(all)-1] = append(all[len(all)-1], item)
		size += bytesOf(item)
	}
	return all
}

// Groups divides items by a key, in the order in which the keys first appear.
func Groups[T any, K comparable](items []T, keyOf func(T) K) (all [][]T) {
	positions := map[K]int{}
	for _, item := range items {
		position, seen := positions[keyOf(item)]
		if !seen {
			position = len(all)
			positions[keyOf(item)] = position
			all = append(all, nil)
		}
		all[position] = append(all[position], item)
	}
	return all
}
