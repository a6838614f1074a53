package fleet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"time"
)

// certified is a certificate and its key.
type certified struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// issue signs a certificate for a host, or for an authority if there is no host. With no issuer it is a root.
func issue(issuer *certified, host string, until time.Time) *certified {
	c := &certified{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), Certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: time.Now().Add(-time.Hour), NotAfter: until, BasicConstraintsValid: true,
	}}
	if c.IsCA = host == ""; !c.IsCA {
		c.DNSNames = []string{host}
	}
	if issuer == nil {
		issuer = c
	}
	c.Certificate = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, c.Certificate, issuer.Certificate, c.key.Public(), issuer.key))))
	return c
}

// chainFor returns a host's certificate with an intermediate, as public servers have, and the root above them.
func chainFor(host string, until time.Time) (tls.Certificate, *x509.Certificate) {
	tomorrow := time.Now().Add(24 * time.Hour)
	root := issue(nil, "", tomorrow)
	intermediate := issue(root, "", tomorrow)
	leaf := issue(intermediate, host, until)
	return tls.Certificate{Certificate: [][]byte{leaf.Raw, intermediate.Raw}, PrivateKey: leaf.key}, root.Certificate
}
