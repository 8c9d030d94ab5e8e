// Package podpack is a client for `podpack serve`, on plain Kubernetes types.
//
// The adapter for Karpenter's types is the separate module podpack.dev/clients/go/karpenter, so that this one
// does not depend on Karpenter.
package podpack

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

const maxErrorBytes = 1 << 20

// Client calls one podpack service. It is safe for concurrent use.
//
// A refusal is an [*apierrors.StatusError], so apierrors.IsBadRequest and its like apply. Cancelling a call's
// context cancels its solve.
type Client struct {
	base    *url.URL
	http    *http.Client
	token   string
	backoff wait.Backoff
}

// ClientOption changes a default of [NewClient].
type ClientOption func(*Client)

// WithHTTPClient sends requests through c, for instance to trust a private certificate authority.
func WithHTTPClient(c *http.Client) ClientOption {
	return func(client *Client) { client.http = c }
}

// WithToken sends the bearer token that the service was started with.
func WithToken(token string) ClientOption {
	return func(client *Client) { client.token = token }
}

// WithBackoff sets how a busy or unreachable service is tried again: Steps is the number of attempts. The default
// is five, from 200 ms apart and doubling. A longer Retry-After from the service is always honoured.
func WithBackoff(backoff wait.Backoff) ClientOption {
	return func(client *Client) { client.backoff = backoff }
}

// NewClient returns a client for the service at baseURL, such as "http://127.0.0.1:8080".
func NewClient(baseURL string, options ...ClientOption) (*Client, error) {
	base, err := url.Parse(baseURL)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, fmt.Errorf("podpack: %q is not an http or https URL", baseURL)
	}
	client := &Client{
		base:    base,
		http:    http.DefaultClient,
		backoff: wait.Backoff{Steps: 5, Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5},
	}
	for _, option := range options {
		option(client)
	}
	return client, nil
}

// Solve plans the cheapest new nodes for the pods that have none. Pods without a place are no error: the plan
// lists them.
func (c *Client) Solve(ctx context.Context, request Request) (*Plan, error) {
	return call[Plan](ctx, c, "solve", request, request.solveQuery())
}

// Repack plans a cheaper cluster, moving running pods too.
func (c *Client) Repack(ctx context.Context, request Request) (*Plan, error) {
	return call[Plan](ctx, c, "repack", request, request.repackQuery())
}

// SolveClaims is [Client.Solve] with a NodeClaim for each new node.
func (c *Client) SolveClaims(ctx context.Context, request Request) (*Claims, error) {
	return call[Claims](ctx, c, "solve", request, withClaims(request.solveQuery()))
}

// RepackClaims is [Client.Repack] with a NodeClaim for each new node.
func (c *Client) RepackClaims(ctx context.Context, request Request) (*Claims, error) {
	return call[Claims](ctx, c, "repack", request, withClaims(request.repackQuery()))
}

// Validate judges anyone's plan. An invalid plan is no error: the verdict names the broken rules.
func (c *Client) Validate(ctx context.Context, request Request, plan *Plan) (*Verdict, error) {
	typed := struct {
		metav1.TypeMeta
		*Plan
	}{metav1.TypeMeta{APIVersion: apiVersion, Kind: "Plan"}, plan}
	return call[Verdict](ctx, c, "validate", request, request.inputQuery(), typed)
}

func withClaims(query url.Values) url.Values {
	query.Set("output", "nodeclaims")
	return query
}

// call may repeat any request, since the service keeps no state.
func call[T any](ctx context.Context, c *Client, verb string, request Request, query url.Values, extra ...any) (*T, error) {
	body, err := request.body(extra)
	if err != nil {
		return nil, fmt.Errorf("podpack %s: %w", verb, err)
	}
	target := c.base.JoinPath("v1", verb)
	target.RawQuery = query.Encode()
	for backoff := c.backoff; ; {
		result := new(T)
		asked, err := c.post(ctx, target.String(), body, result)
		if err == nil {
			return result, nil
		}
		if backoff.Steps <= 1 || !isTransient(err) {
			return nil, fmt.Errorf("podpack %s: %w", verb, err)
		}
		select {
		case <-time.After(max(backoff.Step(), asked)):
		case <-ctx.Done():
			return nil, fmt.Errorf("podpack %s: %w, after: %w", verb, ctx.Err(), err)
		}
	}
}

// post makes one attempt, and returns how long the service asked to be left alone.
func (c *Client) post(ctx context.Context, target string, body []byte, result any) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return 0, json.NewDecoder(response.Body).Decode(result)
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return time.Duration(seconds) * time.Second, refusal(response, seconds)
}

// refusal keeps the service's own Status, and makes one for the answer of a proxy in between.
func refusal(response *http.Response, retryAfterSeconds int) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	var status metav1.Status
	if json.Unmarshal(text, &status) == nil && status.Kind == "Status" {
		return &apierrors.StatusError{ErrStatus: status}
	}
	return apierrors.NewGenericServerResponse(
		response.StatusCode, http.MethodPost, schema.GroupResource{}, "", string(text), retryAfterSeconds, true)
}

func isTransient(err error) bool {
	if refused, ok := errors.AsType[*apierrors.StatusError](err); ok {
		switch refused.ErrStatus.Code {
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return true
		}
		return false
	}
	_, unreachable := errors.AsType[*url.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return (unreachable && !untrusted) || errors.Is(err, io.ErrUnexpectedEOF)
}
