package aggregate

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/core/internal/selfsign"
)

const (
	// authenticationMap, in kube-system, is where extension servers learn whom to believe.
	authenticationMap = "extension-apiserver-authentication"
	authoritiesKey    = "requestheader-client-ca-file"
	proxyName         = "front-proxy-client"

	// Cores that share a store each keep an annotation fresh, and drop the authorities of those that have stopped doing so.
	renewAfter, dropAfter = 10 * time.Minute, time.Hour
)

var headerSettings = map[string]string{
	"requestheader-allowed-names":        `["` + proxyName + `"]`,
	"requestheader-username-headers":     `["X-Remote-User"]`,
	"requestheader-uid-headers":          `["X-Remote-Uid"]`,
	"requestheader-group-headers":        `["X-Remote-Group"]`,
	"requestheader-extra-headers-prefix": `["X-Remote-Extra-"]`,
}

// identity is what a core shows to extension servers. Its key never leaves the process.
type identity struct {
	// client is its own authority.
	client tls.Certificate
}

func newIdentity() (*identity, error) {
	client, err := selfsign.Certificate(x509.Certificate{Subject: pkix.Name{CommonName: proxyName}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	if err != nil {
		return nil, fmt.Errorf("make the front proxy's certificate: %w", err)
	}
	return &identity{client}, nil
}

func renewalKey(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return fmt.Sprintf("cpload/front-proxy-%x", sum[:8])
}

// announce adds this core's authority to the ConfigMap, and reports whether that changed it.
func (id *identity) announce(cm *corev1.ConfigMap) bool { return id.announceAt(cm, time.Now()) }

func (id *identity) announceAt(cm *corev1.ConfigMap, now time.Time) bool {
	before := cm.DeepCopy()
	older := func(key string, age time.Duration) bool {
		renewed, err := time.Parse(time.RFC3339, cm.Annotations[key])
		return err == nil && now.Sub(renewed) > age
	}
	ownKey := renewalKey(id.client.Certificate[0])
	if cm.Annotations[ownKey] == "" || older(ownKey, renewAfter) {
		metav1.SetMetaDataAnnotation(&cm.ObjectMeta, ownKey, now.UTC().Format(time.RFC3339))
	}
	var bundle []byte
	var listed bool
	for block, rest := pem.Decode([]byte(cm.Data[authoritiesKey])); block != nil; block, rest = pem.Decode(rest) {
		// An authority without an annotation is the user's, and stays.
		if key := renewalKey(block.Bytes); older(key, dropAfter) {
			delete(cm.Annotations, key)
		} else {
			bundle, listed = append(bundle, pem.EncodeToMemory(block)...), listed || key == ownKey
		}
	}
	if !listed {
		bundle = append(bundle, selfsign.PEM(id.client)...)
	}
	data := maps.Clone(headerSettings)
	maps.Copy(data, cm.Data)
	data[authoritiesKey] = string(bundle)
	cm.Data = data
	return !maps.Equal(before.Data, cm.Data) || !maps.Equal(before.Annotations, cm.Annotations)
}
