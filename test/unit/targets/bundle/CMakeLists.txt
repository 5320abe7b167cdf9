castnn_unit_test(castnn-bundle-tests LINK castnn_bundle)
