package http

import (
	"bulkhead/host"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// bulkheadLastPool is the pool that was last turned into text. A provider tends to use one pool for every request.
var bulkheadLastPool struct {
	pool *x509.CertPool
	text string
}

// bulkheadTLS translates a transport's TLS settings for the host.
//
// It refuses those that would check a server in a way that the host cannot, since ignoring them would trust too much.
func bulkheadTLS(config *tls.Config, target *url.URL) (settings host.TLS, err error) {
	if config == nil || target.Scheme != "https" {
		return settings, nil
	}
	refuse := func(field string) (host.TLS, error) {
		return host.TLS{}, fmt.Errorf("Bulkhead makes HTTPS connections itself, and cannot use tls.Config.%s", field)
	}
	switch {
	case config.VerifyPeerCertificate != nil:
		return refuse("VerifyPeerCertificate")
	case config.VerifyConnection != nil:
		return refuse("VerifyConnection")
	case config.InsecureSkipVerify:
		settings.SkipsVerification = true
	case config.ServerName != "" && !strings.EqualFold(config.ServerName, target.Hostname()):
		return refuse("ServerName, which differs from the URL's host")
	case config.RootCAs != nil:
		if settings.Authorities, err = bulkheadAuthorities(config.RootCAs); err != nil {
			return settings, err
		}
	}
	settings.Identity, err = bulkheadIdentity(config)
	return settings, err
}

func bulkheadAuthorities(pool *x509.CertPool) (string, error) {
	if !pool.Equal(bulkheadLastPool.pool) {
		text, err := pool.BulkheadPEM()
		if err != nil {
			return "", err
		}
		bulkheadLastPool.pool, bulkheadLastPool.text = pool.Clone(), text
	}
	if bulkheadLastPool.text == "" {
		return "", errors.New("the provider's TLS settings trust no certificate authority")
	}
	return bulkheadLastPool.text, nil
}

// bulkheadIdentity returns the client's certificate chain and its key, if it has them.
func bulkheadIdentity(config *tls.Config) (string, error) {
	var identity *tls.Certificate
	if config.GetClientCertificate != nil {
		var err error
		if identity, err = config.GetClientCertificate(&tls.CertificateRequestInfo{}); err != nil {
			return "", err
		}
	} else if len(config.Certificates) > 0 {
		identity = &config.Certificates[0]
	}
	if identity == nil || len(identity.Certificate) == 0 {
		return "", nil
	}
	key, err := x509.MarshalPKCS8PrivateKey(identity.PrivateKey)
	if err != nil {
		return "", fmt.Errorf("Bulkhead cannot use the key of this client certificate: %w", err)
	}
	var text []byte
	for _, certificate := range identity.Certificate {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...)
	}
	return string(append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)), nil
}
