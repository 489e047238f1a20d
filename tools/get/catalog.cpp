#include "tools/get/catalog.h"

#include <cstdlib>

#include "data/datasets/downloads.h"
#include "data/readers/names.h"
#include "kernels/base/error.h"

namespace holdfast::get {
namespace {

std::string joined(const std::string& site, const std::string& path) { return std::filesystem::path(site) / path; }

std::string hub() {
  const char* endpoint = std::getenv("HF_ENDPOINT");
  return endpoint != nullptr && *endpoint != '\0' ? endpoint : "https://huggingface.co";
}

}  // namespace

std::vector<Download> catalog(const std::string& mirror) {
  const auto item = [&](const std::string& path, const std::string& site, const std::string& name, const char* checksum,
                        const char* unused = "") {
    return Item{path, joined(mirror.empty() ? site : mirror, name), checksum, unused};
  };
  const auto weights = [&](const std::string& model, const char* sha256, const std::string& revision) {
    Item file = item("", hub(), model + "/resolve/" + revision + "/model.safetensors", sha256);
    file.is_on_hub = mirror.empty();
    return file;
  };
  const auto mnist = [&](const std::string& name, const char* md5) {
    return item("mnist/" + name, "https://ossci-datasets.s3.amazonaws.com/mnist", name, md5);
  };
  const auto svhn = [&](const std::string& name, const char* md5) {
    return item("svhn/" + name, "http://ufldl.stanford.edu/housenumbers", name, md5);
  };
  const auto domainnet = [&](const std::string& domain, const char* md5, const std::string& version = "") {
    return item(domain, "http://csr.bu.edu/ftp/visda/2019/multi-source/" + version, domain + ".zip", md5);
  };
  const auto list = [&](const std::string& name, const char* md5) {
    return item(name,
                "https://raw.githubusercontent.com/NeurAI-Lab/DN4IL-dataset/9227378338caf080eff2e5a87f2bca4bea12b98a",
                name, md5);
  };
  const Item cifar100 = item("cifar-100-binary", "https://www.cs.toronto.edu/~kriz", "cifar-100-binary.tar.gz",
                             "03b5dce01913d631647c71ecec9e9cb8");
  return {{"resnet18",
           "ResNet-18's ImageNet weights from torchvision, which CLUE's presets start from",
           {weights("timm/resnet18.tv_in1k", "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
                    "bbd144b3e5565108aad885f145491d11bc6ce807")}},
          {"resnet18.a1_in1k",
           "ResNet-18's ImageNet weights from timm's A1 recipe",
           {weights("timm/resnet18.a1_in1k", "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
                    "491b427b45c94c7fb0e78b5474cc919aff584bbf")}},
          {"resnet34",
           "ResNet-34's ImageNet weights from torchvision",
           {weights("timm/resnet34.tv_in1k", "0bb82595a564991a9d424708b33f5d843f5aaed7f6c0886ff10849ff97022235",
                    "1b7b21cca82ff974d341713f777bf740c2db38c4")}},
          {"resnet50",
           "ResNet-50's ImageNet weights from torchvision",
           {weights("timm/resnet50.tv_in1k", "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
                    "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa")}},
          {"vit-small",
           "ViT-S/16's weights from ImageNet-21k and ImageNet",
           {weights("timm/vit_small_patch16_224.augreg_in21k_ft_in1k",
                    "79c03c635cdfd798a364a9d8c4e5c0b7255b975ea2c9616046d4f77ab01435aa",
                    "7e2c55630205e1266030f18370f4c6ed1a514b52")}},
          {"vit-base",
           "ViT-B/16's weights from ImageNet-21k and ImageNet",
           {weights("timm/vit_base_patch16_224.augreg2_in21k_ft_in1k",
                    "32aa17d6e17b43500f531d5f6dc9bc93e56ed8841b8a75682e1bb295d722405b",
                    "063c6c38a5d8510b2e57df480445e94b231dad2c")}},
          {"dinov2-small",
           "DINOv2-S/14's self-supervised weights",
           {weights("timm/vit_small_patch14_dinov2.lvd142m",
                    "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
                    "4610ca143709d58a633b6397a74412c2c3842454")}},
          {"dinov2-base",
           "DINOv2-B/14's self-supervised weights",
           {weights("timm/vit_base_patch14_dinov2.lvd142m",
                    "55cbb5d887b336d430e649c277b85a1429e724871f9d02ac16203235886d8c7b",
                    "4685c99dabffe5affac90bd99dbffd25801ae58d")}},
          {"icifar20", "CIFAR-100", {cifar100}},
          {"split-cifar100", "the same download", {cifar100}},
          {"dn4il",
           "DomainNet, and DN4IL's lists",
           {domainnet("real", "dcc47055e8935767784b7162e7c7cca6"),
            domainnet("clipart", "cd0d8f2d77a4e181449b78ed62bccf1e", "groundtruth"),
            domainnet("infograph", "720380b86f9e6ab4805bb38b6bd135f8"),
            domainnet("painting", "1ae32cdb4f98fe7ab5eb0a351768abfd", "groundtruth"),
            domainnet("sketch", "658d8009644040ff7ce30bb2e820850f"),
            domainnet("quickdraw", "bdc1b6f09f277da1a263389efe0c7a66"),
            list("clipart_test.txt", "e16d482f21622d72d06c67ea205cebe1"),
            list("clipart_train.txt", "e5c3c0014e24c93a1423f3d726f415ab"),
            list("infograph_test.txt", "0028437ff7fe81ebd7aa026842eeab3c"),
            list("infograph_train.txt", "af8d898c2e794febcde97d0537d84d1c"),
            list("painting_test.txt", "e9e21ec58f62a2cc735ec05d67c73a42"),
            list("painting_train.txt", "ae7a43ba217baf6731d11aa403d64e09"),
            list("quickdraw_test.txt", "9b4af83c366308e58c830387d97c526f"),
            list("quickdraw_train.txt", "ff53f5d6487522cf161e616898103d50"),
            list("real_test.txt", "492538aee93243196befc243c661b52a"),
            list("real_train.txt", "51f20f2cfbcf5d2e3e97c023fe09fd23"),
            list("sketch_test.txt", "2ba34342aa40dbfbf96187efe0e6a3ff"),
            list("sketch_train.txt", "65be317eae35bbe8ba3aefdec9fb07b3")}},
          {"digits",
           "MNIST and SVHN",
           {mnist("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
            mnist("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
            mnist("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
            mnist("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
            svhn("train_32x32.mat", "e26dedcc434d2e4c54c9b2d4a06d8373"),
            svhn("test_32x32.mat", "eb5a983be6a315427106f1b164d9cef3")}},
          {"pictures", "nothing: PACS has no address that curl can fetch", {}},
          {"processing",
           "STL-10",
           {item("stl10_binary", "http://ai.stanford.edu/~acoates/stl10", "stl10_binary.tar.gz",
                 "91f7769df0f17e558f3565bffb0c7dfb", "unlabeled_X.bin")}}};
}

Download find_download(const std::string& name, const std::string& mirror) {
  std::vector<std::string> names;
  for (const Download& download : catalog(mirror)) {
    if (download.name == name) return download;
    names.push_back(download.name);
  }
  fail(ErrorKind::usage, "there is no download '{}'; there are {}", name, some_of(names, names.size()));
}

std::filesystem::path Download::path() const {
  return !items.empty() && items[0].path.empty() ? weights_path(name) : download_path(name);
}

}  // namespace holdfast::get
