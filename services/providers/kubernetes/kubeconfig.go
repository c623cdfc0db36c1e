package kubernetes

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

type kubeconfig struct {
	CurrentContext string            `yaml:"current-context"`
	Contexts       []kubeconfigEntry `yaml:"contexts"`
	Clusters       []kubeconfigEntry `yaml:"clusters"`
	Users          []kubeconfigEntry `yaml:"users"`
}

// kubeconfigEntry is an element of any of a kubeconfig's three lists.
type kubeconfigEntry struct {
	Name    string `yaml:"name"`
	Context struct {
		Cluster string `yaml:"cluster"`
		User    string `yaml:"user"`
	} `yaml:"context"`
	Cluster struct {
		Server     string         `yaml:"server"`
		ServerName string         `yaml:"tls-server-name"`
		CA         string         `yaml:"certificate-authority-data"`
		Others     map[string]any `yaml:",inline"`
	} `yaml:"cluster"`
	User struct {
		Token       string         `yaml:"token"`
		Certificate string         `yaml:"client-certificate-data"`
		Key         string         `yaml:"client-key-data"`
		Others      map[string]any `yaml:",inline"`
	} `yaml:"user"`
}

// parseKubeconfig returns the login of one context. The text is a user's input, so the login comes from it alone.
func parseKubeconfig(text, contextName string) (login, error) {
	var file kubeconfig
	if yaml.Unmarshal([]byte(text), &file) != nil {
		// The parser's error may quote a credential.
		return login{}, errors.New("its kubeconfig cannot be parsed; " +
			"give the text that kubectl config view --minify --flatten prints")
	}
	contextName = cmp.Or(contextName, file.CurrentContext)
	if contextName == "" {
		return login{}, errors.New("its kubeconfig has no current-context; set context")
	}
	context, contextErr := entryNamed(file.Contexts, "context", contextName)
	cluster, clusterErr := entryNamed(file.Clusters, "cluster", context.Context.Cluster)
	user, userErr := entryNamed(file.Users, "user", context.Context.User)
	err := cmp.Or(contextErr, clusterErr, userErr, refuseOthers(cluster.Cluster.Others), refuseOthers(user.User.Others))
	if err != nil {
		return login{}, err
	}
	if user.User.Token == "" && user.User.Certificate == "" {
		return login{}, fmt.Errorf("the user %q of its kubeconfig has no token and no client-certificate-data", user.Name)
	}
	ca, caErr := decodeData("certificate-authority-data", cluster.Cluster.CA)
	certificate, certificateErr := decodeData("client-certificate-data", user.User.Certificate)
	key, keyErr := decodeData("client-key-data", user.User.Key)
	return login{
		server: cluster.Cluster.Server, serverName: cluster.Cluster.ServerName,
		ca: ca, certificate: certificate, key: key, token: user.User.Token,
	}, cmp.Or(caErr, certificateErr, keyErr)
}

func entryNamed(entries []kubeconfigEntry, what, name string) (kubeconfigEntry, error) {
	i := slices.IndexFunc(entries, func(e kubeconfigEntry) bool { return e.Name == name })
	if i < 0 {
		return kubeconfigEntry{}, fmt.Errorf("its kubeconfig has no %s named %q", what, name)
	}
	return entries[i], nil
}

func decodeData(field, text string) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, fmt.Errorf("the %s of its kubeconfig is not base64; print it with kubectl config view --flatten", field)
	}
	return data, nil
}

// refuseOthers returns an error for the first setting of a cluster or a user that the provider would not honour.
func refuseOthers(settings map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if value := settings[name]; value == nil || value == false || value == "" {
			continue
		}
		switch name {
		case "extensions", "disable-compression": // These change neither the server nor the user.
		case "exec", "auth-provider":
			return fmt.Errorf("its kubeconfig has %s, and the provider runs no programs; use a ServiceAccount's token", name)
		case "tokenFile", "client-certificate", "client-key", "certificate-authority":
			return fmt.Errorf("its kubeconfig has %s, and the provider reads no files; put the content into the kubeconfig",
				name)
		case "insecure-skip-tls-verify":
			return fmt.Errorf("its kubeconfig has %s, and secrets are sent only to a verified server; "+
				"use certificate-authority-data", name)
		default:
			return fmt.Errorf("its kubeconfig has %s, which is not supported; remove it", name)
		}
	}
	return nil
}
