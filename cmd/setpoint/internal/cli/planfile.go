package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/keyfile"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
)

// checkPlanPath keeps a mistake such as "--out app.yaml" from overwriting manifests.
func checkPlanPath(path string) error {
	if path == "" || path == "-" {
		return errors.New("--out takes the name of a file; -o json prints the plan")
	}
	switch info, _ := os.Stat(path); { // Saving reports a path that cannot be used.
	case info == nil:
	case info.IsDir():
		return fmt.Errorf("--out %s is a folder; name a file", path)
	case info.Mode().IsRegular():
		if _, err := input.Read([]string{path}, input.Options{}); err == nil {
			return fmt.Errorf("--out %s would overwrite manifests; name another file", path)
		}
	}
	return nil
}

// savePlan replaces the file atomically. Only its owner can read it, whatever the mode of the previous file was.
func savePlan(path string, plan output.Plan) error {
	var text bytes.Buffer
	if err := output.Encoder(output.JSON).Typed(&text, plan); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, text.Bytes(), 0o600) // A rename would replace the pipe or device itself.
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return keyfile.Write(path, text.Bytes(), keyfile.Private)
}

// writeTemporary returns the path of a new file with mode 0600.
func writeTemporary(dir, pattern string, text []byte) (string, error) {
	f, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return "", err
	}
	_, err = f.Write(text)
	if err = errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	return f.Name(), nil
}
