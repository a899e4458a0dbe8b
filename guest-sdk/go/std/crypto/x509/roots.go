package x509

import (
	"bulkhead/host"
	"encoding/pem"
)

//bulkhead:replace
func loadSystemRoots() (*CertPool, error) {
	pool := NewCertPool()
	for _, der := range host.SystemAuthorities() {
		if certificate, err := ParseCertificate(der); err == nil {
			pool.AddCert(certificate)
		}
	}
	return pool, nil
}

// BulkheadPEM returns the certificates in the pool, for the host to trust.
func (s *CertPool) BulkheadPEM() (string, error) {
	var text []byte
	for index := range s.len() {
		certificate, _, err := s.cert(index)
		if err != nil {
			return "", err
		}
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	return string(text), nil
}
