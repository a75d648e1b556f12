package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// patience is how long the server may stay silent.
const patience = time.Minute

var errAbsent = errors.New("the commit has no such file")

// A client talks to the hub, and to the servers to which that sends it.
type client struct {
	endpoint *url.URL
	token    string
}

func newClient() (*client, error) {
	offline := strings.ToUpper(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE")))
	if slices.Contains([]string{"1", "ON", "YES", "TRUE"}, offline) {
		return nil, errors.New("HF_HUB_OFFLINE is set")
	}
	endpoint, err := url.Parse(strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"))
	if err != nil || endpoint.Host == "" {
		return nil, errors.New("HF_ENDPOINT is not an address such as https://host")
	}
	stored, _ := os.ReadFile(path("HF_TOKEN_PATH", filepath.Join(home(), "token"))) // where hf auth login puts it
	return &client{endpoint, strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"), string(stored)))}, nil
}

func (c *client) isHub(u *url.URL) bool {
	return u.Scheme == c.endpoint.Scheme && u.Host == c.endpoint.Host
}

// RoundTrip adds the token hop by hop. On the request itself, it would follow a redirect to
// another port or to a subdomain.
func (c *client) RoundTrip(r *http.Request) (*http.Response, error) {
	if c.token != "" && c.isHub(r.URL) {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (c *client) do(ctx context.Context, method, address string, from int64, redirect func(*http.Request, []*http.Request) error) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "gradbook")
	request.Header.Set("Accept-Encoding", "identity") // so that sizes and ranges are the file's
	if from > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
	response, err := (&http.Client{Transport: c, CheckRedirect: redirect}).Do(request)
	if failure := new(url.Error); errors.As(err, &failure) {
		// Its address may be signed, and its cause may quote what a server echoed.
		message := failure.Err.Error()
		if c.token != "" {
			message = strings.ReplaceAll(message, c.token, "(the token)")
		}
		return nil, errors.New(message)
	}
	return response, err
}

// A remote is what the hub says of a file.
type remote struct {
	address      string
	commit, etag string
	size         int64 // or -1
}

// describe follows redirects within the hub, which lead to a renamed model. One that leaves it
// leads to the content, and carries the description itself.
func (c *client) describe(ctx context.Context, id, revision, name string) (remote, error) {
	f := remote{address: fmt.Sprintf("%s/%s/resolve/%s/%s", c.endpoint, id, url.PathEscape(revision), (&url.URL{Path: name}).EscapedPath()), size: -1}
	note := func(r *http.Response) {
		f.commit, f.etag = cmp.Or(f.commit, r.Header.Get("X-Repo-Commit")), cmp.Or(f.etag, r.Header.Get("X-Linked-Etag"))
		if size, err := strconv.ParseInt(r.Header.Get("X-Linked-Size"), 10, 64); err == nil {
			f.size = size
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	response, err := c.do(ctx, http.MethodHead, f.address, 0, func(next *http.Request, before []*http.Request) error {
		if note(next.Response); !c.isHub(next.URL) || len(before) == 10 {
			return http.ErrUseLastResponse
		}
		return nil
	})
	if err != nil {
		return f, err
	}
	defer response.Body.Close()
	if note(response); f.size < 0 && response.StatusCode == http.StatusOK {
		f.size = response.ContentLength
	}
	f.etag = strings.Trim(strings.TrimPrefix(cmp.Or(f.etag, response.Header.Get("ETag")), "W/"), `"`)
	return f, c.refusal(response)
}

// refusal explains a status in its own words, since the server's could hold anything.
func (c *client) refusal(r *http.Response) error {
	switch code := r.Header.Get("X-Error-Code"); {
	case r.StatusCode < 400:
		return nil
	case code == "RevisionNotFound":
		return errors.New("the model has no such revision")
	case code == "GatedRepo":
		return errors.New("the model is gated: accept its terms on the hub, and set HF_TOKEN")
	case code == "RepoNotFound" || r.StatusCode == http.StatusUnauthorized || r.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s has no such model, or it is private and HF_TOKEN does not open it (status %d)", c.endpoint.Host, r.StatusCode)
	case r.StatusCode == http.StatusNotFound && r.Request.Method == http.MethodHead:
		return errAbsent
	}
	return fmt.Errorf("the server answered %d %s", r.StatusCode, http.StatusText(r.StatusCode))
}
