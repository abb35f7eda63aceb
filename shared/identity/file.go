package identity

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/libp2p/go-libp2p/core/crypto"
)

// keyFile is the stored form of a key. Other LIOP implementations share it, so
// it has no version field: the libp2p protobuf names the key's type.
type keyFile struct {
	ID      string `json:"id"`
	PrivKey string `json:"privKey"`
}

// Home returns the folder for LIOP's state, LIOP_HOME or else ~/.liop, and
// creates it, for its owner alone, if it is absent.
func Home() (string, error) {
	home := os.Getenv("LIOP_HOME")
	if home == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("no folder for LIOP's state: %w; set LIOP_HOME", err)
		}
		home = filepath.Join(user, ".liop")
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return "", fmt.Errorf("no folder for LIOP's state: %w; set LIOP_HOME to a writable folder", err)
	}
	return home, nil
}

// LoadAgent returns the agent's key, from identity.json in home.
func LoadAgent(home string) (*Key, error) {
	return Load(filepath.Join(home, "identity.json"))
}

// LoadNode returns the key of the node with that name, from nodes/ in home.
// Different names get different keys, also where file names ignore case.
func LoadNode(home, name string) (*Key, error) {
	return Load(filepath.Join(home, "nodes", fileStem(name)+".json"))
}

// fileStem keeps a plain name as it is, and marks any other with its hash.
func fileStem(name string) string {
	const maxStem = 64
	stem := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, strings.ToLower(name))
	if stem == name && name != "" && len(name) <= maxStem {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.*s.%x", maxStem, stem, sum[:8])
}

// Load returns the key stored at path, and creates one if there is no file.
// Processes that do so at once all get the same key. A damaged file is an
// error, and is left as it is.
func Load(path string) (*Key, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return nil, fmt.Errorf("cannot create the identity %s: %w", path, err)
		}
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the identity: %w", err)
	}
	key, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("the identity %s is damaged: %w; restore it, or delete it to get a new peer id", path, err)
	}
	return key, nil
}

// create stores a new key at path, unless another process gets there first.
func create(path string) error {
	key := Generate()
	private, err := crypto.MarshalPrivateKey(key.private)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".identity-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	err = json.NewEncoder(draft).Encode(keyFile{ID: key.id, PrivKey: base64.RawStdEncoding.EncodeToString(private)})
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	// A link appears whole and, unlike a rename, never replaces the winner's file.
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// decode's errors quote nothing of the file, which holds a secret.
func decode(data []byte) (*Key, error) {
	var file keyFile
	if json.Unmarshal(data, &file) != nil {
		return nil, errors.New(`it is not a JSON object of "id" and "privKey"`)
	}
	raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(file.PrivKey, "="))
	if err != nil {
		return nil, errors.New("privKey is not base64")
	}
	private, err := crypto.UnmarshalPrivateKey(raw)
	if err != nil {
		return nil, errors.New("privKey is not a libp2p private key")
	}
	key, err := newKey(private)
	if err != nil {
		return nil, err
	}
	// The peer id comes from the key's public half; only signing tests the secret half.
	probe := []byte("liop identity check")
	if Verify(file.ID, probe, key.Sign(probe)) != nil {
		return nil, errors.New("privKey does not belong to id")
	}
	return key, nil
}
