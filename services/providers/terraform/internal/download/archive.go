package download

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"
)

const (
	maxArchiveBytes  = 1 << 30
	maxUnpackedBytes = 4 << 30
	maxFiles         = 10_000

	// The hashes of lock files and mirrors are of an archive's bytes, or of the names and contents of its files.
	archiveScheme = "zh:"
	filesScheme   = "h1:"
)

// withArchive calls use with the files of a zip archive, unless they are too large or could lead out of their folder.
func withArchive(path string, use func(fs.FS) error) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	if len(archive.File) > maxFiles {
		return fmt.Errorf("the archive has more than %d files", maxFiles)
	}
	// Package zip fails the read of a file that is longer than its header says.
	left := uint64(maxUnpackedBytes)
	for _, file := range archive.File {
		switch {
		case !filepath.IsLocal(file.Name) || strings.Contains(file.Name, `\`):
			return fmt.Errorf("the archive's file %q is outside its folder", file.Name)
		case !file.Mode().IsRegular() && !file.Mode().IsDir():
			return fmt.Errorf("the archive's file %q is a link or a special file", file.Name)
		case file.UncompressedSize64 > left:
			return fmt.Errorf("the archive's files have more than %d GiB", maxUnpackedBytes>>30)
		}
		left -= file.UncompressedSize64
	}
	return use(archive)
}

// checkArchive returns an error unless an archive has one of the hashes.
func checkArchive(path string, hashes []string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil {
		return err
	}
	hash := fmt.Sprintf("%s%x", archiveScheme, digest.Sum(nil))
	ofFiles := func(hash string) bool { return strings.HasPrefix(hash, filesScheme) }
	if !slices.Contains(hashes, hash) && slices.ContainsFunc(hashes, ofFiles) {
		err = withArchive(path, func(fs.FS) (err error) {
			hash, err = dirhash.HashZip(path, dirhash.Hash1)
			return err
		})
	}
	if err == nil && !slices.Contains(hashes, hash) {
		return fmt.Errorf("its checksum %s is wrong", hash)
	}
	return err
}

// hashFiles returns the hash of a package's files, which is the same for an archive and the folder unpacked from it.
func hashFiles(files fs.FS) (string, error) {
	var names []string
	err := fs.WalkDir(files, ".", func(name string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return dirhash.Hash1(names, func(name string) (io.ReadCloser, error) { return files.Open(name) })
}
