package yarn

import (
	"bytes"
	"encoding/base64"
	"errors"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/engine/vfs"
)

func TestTokenResponseIsEncrypted(t *testing.T) {
	job := newFakeJob(t)
	job.writeFile("responses/placeholder", "")
	job.answeredRequests = map[string]bool{}
	job.tokens = newTokenIssuer(t.Context(), nil, job)
	request := Request{hbaseTokenRequest, "zookeeper:2181"}
	expected := credentials.Token{Identifier: []byte("identifier"), Password: []byte("secret password")}
	job.tokens.tokens[request] = expected
	if _, err := job.answerRequest(request); err != nil {
		t.Fatal(err)
	}
	task := &Task{dir: job.dir}
	stored, err := task.FetchValue(t.Context(), request)
	if err != nil || bytes.Contains(stored, base64.StdEncoding.AppendEncode(nil, expected.Password)) {
		t.Errorf("FetchValue returned %q, error %v; expected an encrypted token", stored, err)
	}
	source := &taskTokenSource{ctx: t.Context(), task: task, key: job.tokens.key}
	if actual, err := source.fetchToken(request); err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("fetchToken returned %v, error %v; expected %v", actual, err, expected)
	}
	source.key = make([]byte, tokenKeySize)
	if _, err := source.fetchToken(request); err == nil {
		t.Error("fetchToken with an all-zero key returned nil, expected a decryption error")
	}
}

func TestHDFSTokenIsRenewedUntilClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lifetime = 24 * time.Hour
		expiryTime := time.Now().Add(lifetime)
		renewalCount := 0
		isCancelled := false
		token := &vfs.Token{
			Cancel: func() error {
				isCancelled = true
				return nil
			},
			Renew: func() (time.Time, error) {
				renewalCount++
				if renewalCount%2 == 0 || time.Now().After(expiryTime) {
					return time.Time{}, errors.New("renewal failed")
				}
				expiryTime = time.Now().Add(lifetime)
				return expiryTime, nil
			},
		}
		issuer := newTokenIssuer(t.Context(), nil, &fakeJob{})
		issuer.trackHDFSToken(token)
		time.Sleep(5 * lifetime)
		issuer.close()
		if time.Now().After(expiryTime) || renewalCount > 25 || !isCancelled {
			t.Errorf("token expires at %v after %d renewals, cancelled %t; expected a future time, at most 25 and true",
				expiryTime, renewalCount, isCancelled)
		}
	})
}
