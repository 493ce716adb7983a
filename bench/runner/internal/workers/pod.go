package workers

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/profiles"
)

// pod is what a worker's environment and volumes tell it.
type pod struct {
	assignment
	index           int
	profileDir      string
	account, target *rest.Config
}

func readPod(getenv func(string) string) (p *pod, err error) {
	for _, name := range []string{assignmentVariable, accountVariable, profileVariable, "JOB_COMPLETION_INDEX", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"} {
		if getenv(name) == "" {
			return nil, fmt.Errorf("$%s is not set: this command is only for the pods that `run --workers` makes", name)
		}
	}
	p = &pod{profileDir: getenv(profileVariable)}
	if err := json.Unmarshal([]byte(getenv(assignmentVariable)), &p.assignment); err != nil {
		return nil, fmt.Errorf("$%s: %w; use an image of the plugin's version", assignmentVariable, err)
	}
	if p.index, err = strconv.Atoi(getenv("JOB_COMPLETION_INDEX")); err != nil || p.index < 0 || p.index >= p.Count {
		return nil, fmt.Errorf("$JOB_COMPLETION_INDEX must be from 0 to %d", p.Count-1)
	}
	if p.account, err = readIdentity(getenv(accountVariable)); err != nil {
		return nil, err
	}
	p.account.Host = "https://" + net.JoinHostPort(getenv("KUBERNETES_SERVICE_HOST"), getenv("KUBERNETES_SERVICE_PORT"))
	dir := getenv(targetVariable)
	if p.target = p.account; dir == "" {
		return p, nil
	}
	if p.target, err = readIdentity(dir); err != nil {
		return nil, err
	}
	server, err := os.ReadFile(filepath.Join(dir, "server"))
	name, nameErr := os.ReadFile(filepath.Join(dir, "server-name"))
	p.target.Host, p.target.ServerName = string(server), string(name)
	return p, errors.Join(err, nameErr)
}

// readIdentity names the token's file as well, since the kubelet replaces it during a long run.
func readIdentity(dir string) (*rest.Config, error) {
	config := &rest.Config{BearerTokenFile: filepath.Join(dir, "token")}
	token, err := os.ReadFile(config.BearerTokenFile)
	if err != nil {
		return nil, err
	}
	config.BearerToken = string(token)
	config.CAData, err = os.ReadFile(filepath.Join(dir, "ca.crt"))
	return config, err
}

func readProfile(dir string) (*profiles.Profile, error) {
	data, err := os.ReadFile(filepath.Join(dir, profileKey))
	if errors.Is(err, fs.ErrNotExist) {
		var chunks [][]byte
		for {
			chunk, err := os.ReadFile(filepath.Join(dir, profileChunkKey(len(chunks))))
			if errors.Is(err, fs.ErrNotExist) && len(chunks) > 0 {
				break
			}
			if err != nil {
				return nil, err
			}
			chunks = append(chunks, chunk)
		}
		data, err = unpack(chunks, maxUnpacked)
	}
	if err != nil {
		return nil, err
	}
	var profile profiles.Profile
	return &profile, json.Unmarshal(data, &profile)
}
