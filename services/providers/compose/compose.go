// Package compose is the provider that runs KindDefinitions whose children are
// templates with CEL expressions. docs/reference/compositions.md describes the language.
//
// It does no I/O and reads no clock, and none of its results or errors depends on map iteration order.
package compose

import (
	"fmt"

	"github.com/setpoint/setpoint/libs/provider"
)

// New returns the provider.
func New() (*provider.Provider, error) {
	lang, err := newLanguage()
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	return provider.NewControllers(
		provider.Interpreter(func(d provider.KindDefinition) (provider.SyncFunc[object, object], error) {
			c, err := compile(lang, d)
			if err != nil {
				return nil, err
			}
			return c.sync, nil
		}))
}
