package zones

import (
	"cmp"

	"github.com/edge/edge/internal/limits/keys"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/plugin"
)

// keying is how a zone counts and names its keys.
type keying struct {
	format, valueFormat *keys.Format
	hidden              *hiddenKeys
	spellings           *spellings
	speltStore          speltStore
}

func (z *Zone) prepareKeys(c plugin.Config) {
	z.format = keys.FormatOf(c, z.Key, z.KeyOptions)
	z.valueFormat = keys.FormatOf(c, z.Distinct, z.KeyOptions)
	z.hidden = plugin.Keep(c, "hidden keys of zone "+z.Name, func(old *hiddenKeys) *hiddenKeys {
		return cmp.Or(old, &hiddenKeys{seen: map[keys.Digest]string{}})
	})
	z.spellings = plugin.Keep(c, "spellings of zone "+z.Name, func(old *spellings) *spellings {
		return cmp.Or(old, &spellings{})
	})
	z.watchDisk(c)
}

// Normalise replaces a demand's key and value with those that are counted.
func (z *Zone) Normalise(r plugin.Request, o *Demand) {
	o.SentKey = o.Key
	o.SentValue = o.Value
	if len(o.Key) > 0 {
		o.Key = z.format.Counted(r, o.Key)
	}
	if len(o.Value) > 0 {
		o.Value = z.valueFormat.Counted(r, o.Value)
	}
}

// nameOf returns what an operator sees of a key that r has.
func (z *Zone) nameOf(r plugin.Request, key []byte, byScript bool) []byte {
	name, hidden := z.format.Name(r, key, byScript)
	if hidden && (byScript || z.format.IsScripted(r)) && !z.hidden.byScript.Load() {
		z.hidden.byScript.Store(true)
	}
	return name
}

func (z *Zone) parseKey(text string) (keys.Key, error) {
	return z.format.Parse(text, z.hidden.byScript.Load())
}

// ParseKey implements [registry.Zone].
func (z *Zone) ParseKey(text string) (registry.Key, error) {
	if text == "" {
		return registry.Key{}, nil
	}
	key, err := z.parseKey(text)
	if err != nil {
		digest := keys.DigestOf([]byte(text)).String()
		return registry.Key{Name: digest, ID: digest}, err
	}
	return registry.Key{Name: key.Name, ID: key.Digest.String()}, nil
}
