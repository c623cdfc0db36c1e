package simworld

import "cmp"

// Storage is the part of an external resource that holds data.
type Storage struct {
	// Limit is the most items that it keeps. Lowering it drops the excess.
	Limit     int `json:"limit"`
	BlockSize int `json:"blockSize"`
	Tag       int `json:"tag"`
	Items     int `json:"items"`
}

// after returns what a write leaves of s, and how many items it destroys.
func (s Storage) after(op Op, asked Storage) (left Storage, lost int) {
	switch op {
	case Create:
		return asked, s.Items
	case Delete:
		return s, s.Items
	case Fill:
		s.Items = min(s.Items+asked.Items, s.Limit)
		return s, 0
	default:
		left = Storage{
			Limit:     cmp.Or(asked.Limit, s.Limit),
			BlockSize: cmp.Or(asked.BlockSize, s.BlockSize),
			Tag:       cmp.Or(asked.Tag, s.Tag),
		}
		left.Items = min(s.Items, left.Limit)
		return left, s.Items - left.Items
	}
}
